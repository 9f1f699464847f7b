package diagnose

import (
	"slices"
	"testing"
	"time"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func TestWhyTellsHowARequestForANodeStands(t *testing.T) {
	pod := apistub.Held(apistub.Pod("web", objects.Guaranteed("cpu=8")), "no zone")
	story := scaleup.Story{Stage: scaleup.GaveUp, Text: "Headroom gave up."}
	pod.Status.Conditions = append(pod.Status.Conditions, story.Condition(time.Now()))
	if f := finding(t, pod); f.NodeRequest == nil || f.NodeRequest.Stage != string(story.Stage) || !slices.Contains(f.Evidence, story.Text) {
		t.Errorf("got %+v", f)
	}
}

func TestAPlaceholderIsNoTrouble(t *testing.T) {
	pod := apistub.Held(apistub.Pod("node-for-1"), "it never runs")
	pod.Namespace, pod.Labels[names.PlaceholderLabel] = names.ScaleUpNamespace, "1"
	if concerns := Overview(t.Context(), open(t, pod, apistub.Node("a", "cpu=4")), kinds.Builtin(), "").Attention; len(concerns) > 0 {
		t.Errorf("got %+v", concerns)
	}
}
