package preview

import (
	"errors"

	v1 "k8s.io/api/core/v1"
)

var errNoDryRun = errors.New("no dry run of its pod was made")

// Amend changes the next pod, for a caller that knows of a mutation which the preview does not show. Forecasts then go by that pod.
func (p *Preview) Amend(edit func(*v1.PodSpec)) {
	if p.pod == nil && p.err == nil {
		p.err = errNoDryRun
	}
	p.pod = p.Pod().DeepCopy()
	edit(&p.pod.Spec)
}
