package message

import (
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/admission"
)

var (
	// A remedy lists its options as "a, b or c".
	betweenOptions = regexp.MustCompile(`,? or |, `)
	anotherNode    = regexp.MustCompile(`^(add a |add one$|open a larger node)`)
)

// cutHelp parts a finding from its remedy, which is empty if it has none.
func cutHelp(sentence string) (finding string, help Help) {
	i := strings.LastIndex(sentence, RemedyLead)
	// A quotation mark after the lead shows it to be part of a kubelet's message.
	if i < 0 || strings.Contains(sentence[i:], `"`) {
		return sentence, ""
	}
	return sentence[:i], Help(strings.TrimSuffix(sentence[i+len(RemedyLead):], "."))
}

func (h Help) options() []string { return betweenOptions.Split(string(h), -1) }

// without is empty if no option is left.
func (h Help) without(drop func(option string) bool) Help {
	all := h.options()
	switch kept := slices.DeleteFunc(slices.Clone(all), drop); len(kept) {
	case len(all):
		return h
	case 0, 1:
		return Help(strings.Join(kept, ""))
	default:
		return Help(strings.Join(kept[:len(kept)-1], ", ") + " or " + kept[len(kept)-1])
	}
}

// ForTiedPod leaves out the options that need another node, for a pod that can go to only one.
func (s Sentences) ForTiedPod() Sentences {
	tied := slices.Clone(s)
	for i, sentence := range s {
		finding, help := cutHelp(sentence)
		if left := help.without(anotherNode.MatchString); left != "" {
			tied[i] = finding + left.sentence()
		}
	}
	return tied
}

// tiedBySpec tells whether the pod itself shows that it can go to only one node.
func tiedBySpec(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet" || pod.Spec.NodeSelector[v1.LabelHostname] != "" || admission.PinnedTo(pod) != ""
}

// Paragraph joins all the sentences, and gives each option only once.
func (s Sentences) Paragraph() string {
	var parts, given []string
	for _, sentence := range s {
		finding, help := cutHelp(sentence)
		switch left := help.without(func(option string) bool { return slices.Contains(given, option) }); {
		case help == "" || len(given) == 0:
			parts = append(parts, sentence)
		case left != "" && finding == "":
			parts = append(parts, "Or else, "+string(left)+".")
		case left != "":
			parts = append(parts, finding+"For that, "+string(left)+".")
		case finding != "":
			parts = append(parts, strings.TrimSpace(finding))
		}
		if help != "" {
			given = append(given, help.options()...)
		}
	}
	return strings.Join(parts, " ")
}
