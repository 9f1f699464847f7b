package fit

import (
	"context"

	v1 "k8s.io/api/core/v1"
)

type pins struct{}

func (t *trial) surveyPinning(context.Context, *v1.Pod) {}

func (t *trial) notePinning(context.Context, *v1.Pod, string) {}

func (t *trial) concludePinning(context.Context) {}
