package apply

import (
	"errors"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.internal/headroom/internal/cli/answer"
)

func TestARefusalProvesNothingIfTheFilesWouldEndIt(t *testing.T) {
	r := &Review{}
	for _, ref := range []answer.Ref{
		{Kind: "ServiceAccount", Namespace: "team", Name: "own"},
		{Kind: "Service", Namespace: "team", Name: "web"},
		{Kind: "NetworkAttachmentDefinition", Namespace: "team", Name: "fast"},
	} {
		r.objects = append(r.objects, &object{ref: ref})
	}
	for message, refuses := range map[string]bool{
		`error looking up service account team/own: serviceaccount "own" not found`:                             false,
		`error looking up service account team/web: serviceaccount "web" not found`:                             true,
		`error looking up service account team/default: serviceaccount "default" not found`:                     false,
		`admission webhook "a.io" denied the request: could not find network attachment definition 'team/fast'`: false,
		`admission webhook "a.io" denied the request: could not find network attachment definition 'team/slow'`: true,
		`admission webhook "a.io" denied the request: the service account own may not run this`:                 true,
		`admission webhook "pods.guard.headroom.internal" denied the request: no room`:                          false,
		`User "ci" cannot create resource "pods" in API group "" in the namespace "team"`:                       false,
	} {
		got := r.weigh(answer.Ref{Kind: "Pod", Namespace: "team"}, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New(message)))
		if (got.refusal != "") != refuses {
			t.Errorf("%s: got %+v", message, got)
		}
	}
}
