package apply

import (
	"errors"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/test/operators"
)

func TestARefusalProvesNothingIfTheFilesWouldEndIt(t *testing.T) {
	r := &Review{}
	for _, ref := range []answer.Ref{
		{Kind: "ServiceAccount", Namespace: "team", Name: "own"},
		{Kind: "Service", Namespace: "team", Name: "web"},
		{Kind: "NetworkAttachmentDefinition", Namespace: "team", Name: "fast"},
		{Kind: "SriovNetwork", Namespace: "operator", Name: "made"},
		{Kind: "ClusterRole", Name: "shop:Reader"},
		{Kind: "IngressClass", Name: "edge"},
	} {
		r.objects = append(r.objects, &object{ref: ref})
	}
	r.index = newIndex(r.objects)
	for message, refuses := range map[string]bool{
		`error looking up service account team/own: serviceaccount "own" not found`:                             false,
		`error looking up service account team/web: serviceaccount "web" not found`:                             true,
		`error looking up service account team/default: serviceaccount "default" not found`:                     false,
		`admission webhook "a.io" denied the request: could not find network attachment definition 'team/fast'`: false,
		`admission webhook "a.io" denied the request: could not find network attachment definition 'team/slow'`: true,
		`admission webhook "a.io" denied the request: the service account own may not run this`:                 true,
		`admission webhook "pods.guard.headroom.internal" denied the request: no room`:                          false,
		`could not find network attachment definition 'team/made'`:                                              false,
		`clusterrole.rbac.authorization.k8s.io "shop:Reader" not found`:                                         false,
		`clusterrole.rbac.authorization.k8s.io "shop:writer" not found`:                                         true,
		`ingressclasses.networking.k8s.io "edge" not found`:                                                     false,
		`User "ci" cannot create resource "pods" in API group "" in the namespace "team"`:                       false,
	} {
		got := r.weigh(answer.Ref{Kind: "Pod", Namespace: "team"}, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New(message)))
		if (got.refusal != "") != refuses {
			t.Errorf("%s: got %+v", message, got)
		}
	}
}

func TestABindingWaitsForTheRoleInTheFiles(t *testing.T) {
	for roleRef, refuses := range map[string]bool{
		`{kind: Role, name: "shop:reader"}`:        false,
		`{kind: ClusterRole, name: wide}`:          false,
		`{kind: ClusterRole, name: "shop:reader"}`: true,
		`{kind: Role, name: elsewhere}`:            true,
	} {
		r := &Review{byRef: map[answer.Ref]*object{}}
		for _, text := range []string{
			`kind: RoleBinding, metadata: {name: b, namespace: team}, roleRef: ` + roleRef,
			`kind: Role, metadata: {name: "shop:reader", namespace: team}`,
			`kind: Role, metadata: {name: elsewhere, namespace: other}`,
			`kind: ClusterRole, metadata: {name: wide}`,
		} {
			document := operators.Parse(t, `{apiVersion: rbac.authorization.k8s.io/v1, `+text+`}`)
			o := &object{Document: manifest.Document{Unstructured: document}, ref: manifest.RefOf(document)}
			r.objects, r.byRef[o.ref] = append(r.objects, o), o
		}
		r.index = newIndex(r.objects)
		binding := r.objects[0]
		role := binding.Object["roleRef"].(map[string]any)["name"].(string)
		if got := r.weigh(binding.ref, apierrors.NewNotFound(rbacv1.Resource("rolebindings"), role)); (got.refusal != "") != refuses {
			t.Errorf("%s: got %+v", roleRef, got)
		}
	}
}
