package apply

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/multus"
)

// verdict is what a dry run proves. The zero value is a yes.
type verdict struct {
	refusal string
	// overQuota tells that the refusal is a quota's, so that every other check has passed.
	overQuota bool
	// doubt says why the dry run proves nothing.
	doubt string
}

// The API server gives all of these the same code and no cause, so only their words tell them apart.
var (
	unauthorized  = regexp.MustCompile(`User ".*" cannot \w+ resource|attempting to grant RBAC permissions`)
	absence       = regexp.MustCompile(`not found|was found|not find|not exist|n't exist`)
	byLimitRange  = regexp.MustCompile(`(usage|request ratio) per (Container|Pod|PersistentVolumeClaim)`)
	byQuota       = regexp.MustCompile(`is forbidden: (exceeded|failed) quota`)
	byPodSecurity = regexp.MustCompile(`violates PodSecurity`)
	// transient are the refusals that a controller ends within moments.
	transient = regexp.MustCompile(`status unknown for quota|serviceaccount "default" not found`)
)

// weigh allows for what a dry run cannot know: the rest of the files.
func (r *Review) weigh(ref answer.Ref, err error) verdict {
	if err == nil {
		return verdict{}
	}
	failure, answered := errors.AsType[*apierrors.StatusError](err)
	text := err.Error()
	refusing := []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	switch {
	case apierrors.IsMethodNotSupported(err), strings.Contains(text, "does not support dry run"):
		return verdict{doubt: "the API server or one of its webhooks takes none"}
	case apierrors.IsForbidden(err) && unauthorized.MatchString(text), apierrors.IsAlreadyExists(err):
		return verdict{doubt: "you lack the rights"}
	case !answered || !slices.Contains(refusing, failure.Status().Code) || transient.MatchString(text) || apierrors.IsUnexpectedServerError(err):
		return verdict{doubt: fmt.Sprintf("it failed: %.300s", text)}
	case strings.Contains(text, ".guard."+names.Group+`" denied`):
		return verdict{} // The same forecast is made here, with the rest of the files.
	case byQuota.MatchString(text):
		return verdict{refusal: text, overQuota: true}
	}
	if other := r.awaited(ref, err); other != "" {
		return verdict{doubt: "the files first create or change " + other}
	}
	return verdict{refusal: explain(ref, failure.Status())}
}

// awaited names the object of the files that may well end a refusal, or is empty.
func (r *Review) awaited(ref answer.Ref, err error) string {
	text := err.Error()
	switch {
	case byPodSecurity.MatchString(text) && r.relabels(ref.Namespace):
		return namespaceRef(ref.Namespace).String()
	case r.holds("LimitRange", ref.Namespace) && (byLimitRange.MatchString(text) || ref.Kind == "Pod" && apierrors.IsInvalid(err) && strings.Contains(text, ".resources")):
		return "a LimitRange"
	case r.holds("ResourceQuota", ref.Namespace) && strings.Contains(text, "insufficient quota"):
		return "a ResourceQuota"
	case r.defines(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)):
		return "the kind's definition"
	case !absence.MatchString(text):
		return ""
	}
	// The API server reports a missing role under the resource of its binding.
	if role := r.boundRole(ref); role != nil && role.live == nil && apierrors.IsNotFound(err) {
		return role.ref.String()
	}
	return r.namedIn(strings.ToLower(text), ref)
}

// boundRole is the object of the files that a RoleBinding or ClusterRoleBinding grants, or nil.
func (r *Review) boundRole(ref answer.Ref) *object {
	binding := r.byRef[ref]
	if binding == nil || ref.Group != rbacv1.GroupName {
		return nil
	}
	role := answer.Ref{Group: rbacv1.GroupName}
	role.Name, _, _ = unstructured.NestedString(binding.Object, "roleRef", "name")
	if role.Kind, _, _ = unstructured.NestedString(binding.Object, "roleRef", "kind"); role.Kind == "Role" {
		role.Namespace = ref.Namespace
	}
	return r.byRef[role]
}

// namedIn finds another object that the files create, and whose kind and name are in a text in lower case.
func (r *Review) namedIn(text string, refused answer.Ref) string {
	split := func(separators string) []string {
		return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(separators, c) })
	}
	words := split(` "'/,():`)
	// "service account" names a ServiceAccount, and no Service.
	sentence := " " + spacedKinds.Replace(strings.Join(words, " ")) + " "
	mentions := func(kind string) bool {
		return slices.ContainsFunc([]string{" ", "s ", "es ", ".", "s.", "es."}, func(end string) bool { return strings.Contains(sentence, " "+strings.ToLower(kind)+end) })
	}
	// A colon may end a name or, as in a role's, be part of it.
	for _, word := range slices.Concat(words, split(` "'/,()`)) {
		for _, o := range r.byName[strings.TrimSuffix(word, ":")] {
			if o.ref != refused && (o.live == nil && mentions(o.ref.Kind) || multus.MakesDefinition(schema.GroupKind{Group: o.ref.Group, Kind: o.ref.Kind}) && mentions(multus.Definition.Kind)) {
				return o.ref.String()
			}
		}
	}
	return ""
}

var spacedKinds = strings.NewReplacer("service account", "serviceaccount", "network attachment definition", "networkattachmentdefinition")

// relabels tells whether the files change what Pod Security enforces in a namespace.
func (r *Review) relabels(namespace string) bool {
	o := r.byRef[namespaceRef(namespace)]
	if o == nil || o.live == nil {
		return o != nil
	}
	after := o.Unstructured
	if o.result != nil {
		after = o.result
	}
	return enforced(o.live.GetLabels()) != enforced(after.GetLabels())
}

// quotedValue is how validation repeats what it was given, which can be a whole template or a whole Secret.
var quotedValue = regexp.MustCompile(`(?s)^Invalid value: .*["}\]]: `)

func explain(ref answer.Ref, status metav1.Status) string {
	if status.Reason != metav1.StatusReasonInvalid || status.Details == nil || len(status.Details.Causes) == 0 {
		return fmt.Sprintf("%.1000s", status.Message)
	}
	var causes []string
	for _, cause := range status.Details.Causes {
		// The refusal of a change to a pod goes on with a diff.
		text, _, _ := strings.Cut(cause.Message, "\n")
		if len(text) > 160 || ref.Kind == "Secret" {
			text = quotedValue.ReplaceAllString(text, "")
		}
		causes = append(causes, strings.TrimPrefix(cause.Field+": "+text, ": "))
	}
	return fmt.Sprintf("%.1000s", strings.Join(causes, "; "))
}
