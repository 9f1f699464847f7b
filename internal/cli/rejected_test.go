package cli

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func TestWhySaysThatWarnModeLetsRejectionsHappen(t *testing.T) {
	for mode, advised := range map[string]bool{"warn": true, "enforce": false} {
		web := apistub.Deployed(objects.Deployment("web", 5, ours("web", "cpu=2").Spec), func(pod *v1.Pod) { apistub.Rejected(pod, "a") })
		server := apistub.New(t, append(web, apistub.Node("a", "cpu=1"),
			&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: apistub.Namespace, Labels: map[string]string{names.ModeLabel: mode}}})...)
		stdout, _, _ := run(t, server.Kubeconfig(), "why", "deployment/web")
		if strings.Contains(stdout, "label namespace team headroom.internal/mode=enforce") != advised || !strings.Contains(stdout, "it has only 5 rejected pods.") {
			t.Errorf("in %s mode:\n%s", mode, stdout)
		}
	}
}

func TestWhyCountsRejectedPodsApart(t *testing.T) {
	d := objects.Deployment("web", 2, objects.Spec())
	web := apistub.Deployed(d, func(*v1.Pod) {})
	apistub.Running(web[2].(*v1.Pod), "a")
	apistub.Rejected(web[3].(*v1.Pod), "a")
	says(t, apistub.New(t, append(web, apistub.Node("a", "cpu=1"))...).Kubeconfig(), "why deployment/web", "1 of 1 pod ready or finished, besides 1 rejected.")
}
