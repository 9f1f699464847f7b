package admission_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/test/objects"
)

func handler(name string, userNamespaces, recursiveReadOnly bool) edit {
	return func(s *scene) {
		s.node.Status.RuntimeHandlers = append(s.node.Status.RuntimeHandlers, v1.NodeRuntimeHandler{Name: name,
			Features: &v1.NodeRuntimeHandlerFeatures{UserNamespaces: &userNamespaces, RecursiveReadOnlyMounts: &recursiveReadOnly}})
	}
}

func class(name string) edit { return func(s *scene) { s.pod.Spec.RuntimeClassName = &name } }

func ownUsers(s *scene) { s.pod.Spec.HostUsers = new(false) }

func mount(mode v1.RecursiveReadOnlyMode) edit {
	return func(s *scene) {
		s.pod.Spec.InitContainers = []v1.Container{{VolumeMounts: []v1.VolumeMount{{ReadOnly: true, RecursiveReadOnly: &mode}}}}
	}
}

func takenOffItsNode(s *scene) {
	name := v1.NodeSelectorRequirement{Key: "metadata.name", Operator: v1.NodeSelectorOpIn, Values: []string{s.node.Name}}
	s.pod.Annotations = map[string]string{names.PinnedAnnotation: s.node.Name}
	s.pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
		NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{name}}},
	}}}
}

func scheduled(s *scene) {
	s.policy.RuntimeClasses = func(class string) (string, bool) {
		handler, known := map[string]string{"sandboxed": "runsc", "legacy": "docker"}[class]
		return handler, known
	}
}

func TestANodeIsRefusedOnlyIfItsStatusProvesThatThePodCannotStart(t *testing.T) {
	plain, able := handler("", false, false), handler("", true, true)
	dockerd := func(s *scene) { s.node.Status.NodeInfo.ContainerRuntimeVersion = "docker://28.0.1" }
	for name, test := range map[string]struct {
		want  refusal.Cause
		edits []edit
	}{
		"no needs":                       {"", []edit{plain}},
		"host users, spelt out":          {"", []edit{plain, func(s *scene) { s.pod.Spec.HostUsers = new(true) }}},
		"no user namespaces":             {refusal.UserNamespaces, []edit{plain, ownUsers}},
		"user namespaces":                {"", []edit{able, ownUsers}},
		"only in another handler":        {refusal.UserNamespaces, []edit{plain, handler("runsc", true, true), ownUsers}},
		"in the class's handler":         {"", []edit{plain, handler("runsc", true, true), ownUsers, class("sandboxed")}},
		"not in the class's handler":     {refusal.UserNamespaces, []edit{able, handler("runsc", false, true), ownUsers, class("sandboxed")}},
		"an unlisted default handler":    {refusal.UserNamespaces, []edit{handler("runc", true, true), ownUsers}},
		"Windows ignores hostUsers":      {"", []edit{plain, ownUsers, windows}},
		"a node that lists nothing":      {"", []edit{ownUsers, class("sandboxed"), mount(v1.RecursiveReadOnlyEnabled)}},
		"a handler that says nothing":    {"", []edit{ownUsers, func(s *scene) { s.node.Status.RuntimeHandlers = []v1.NodeRuntimeHandler{{}} }}},
		"a feature that is left out":     {"", []edit{plain, ownUsers, func(s *scene) { s.node.Status.RuntimeHandlers[0].Features.UserNamespaces = nil }}},
		"no recursive mounts":            {refusal.RecursiveReadOnly, []edit{handler("", true, false), mount(v1.RecursiveReadOnlyEnabled)}},
		"recursive mounts":               {"", []edit{handler("", false, true), mount(v1.RecursiveReadOnlyEnabled)}},
		"recursive if possible":          {"", []edit{plain, mount(v1.RecursiveReadOnlyIfPossible)}},
		"an unlisted handler":            {refusal.RuntimeHandler, []edit{able, class("sandboxed")}},
		"docker, on cri-dockerd":         {"", []edit{plain, class("legacy"), dockerd}},
		"docker, elsewhere":              {refusal.RuntimeHandler, []edit{plain, class("legacy")}},
		"an unknown class":               {"", []edit{plain, class("new")}},
		"an unknown class, one is able":  {"", []edit{plain, handler("runsc", true, true), class("new"), ownUsers}},
		"an unknown class, none is able": {refusal.UserNamespaces, []edit{plain, handler("runsc", false, true), class("new"), ownUsers}},
		"a pinned pod":                   {"", []edit{plain, ownUsers, func(s *scene) { s.policy = admission.Policy{} }}},
		"a handed-over pod":              {"", []edit{plain, ownUsers, takenOffItsNode}},
	} {
		got := decide(t, append([]edit{scheduled}, test.edits...)...)
		if r := got.Hardest(); r.Cause != test.want || r.Evictable || got.Proven() != (test.want != "") {
			t.Errorf("%s: got %+v, want cause %q", name, got, test.want)
		}
	}
}

func TestPodsWithOtherRuntimeNeedsShareNoAnswer(t *testing.T) {
	shapes := map[uint64]bool{lessons.Shape(objects.Pod("p", objects.Spec())): true}
	for _, need := range []edit{ownUsers, class("a"), class("b"), mount(v1.RecursiveReadOnlyEnabled)} {
		s := &scene{pod: objects.Pod("p", objects.Spec())}
		need(s)
		if shapes[lessons.Shape(s.pod)] || !admission.NewPod(s.pod).Particular() {
			t.Errorf("%+v would be taken for another pod", s.pod.Spec)
		}
		shapes[lessons.Shape(s.pod)] = true
	}
}
