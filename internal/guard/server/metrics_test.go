package server

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestDenialsAndStallsAreCountedByNamespace(t *testing.T) {
	const stalled, reviewed = `headroom_guard_stalled_rollouts_total{namespace="%s"}`, `headroom_guard_reviews_total{namespace="%s",result="%s",webhook="workloads"}`
	for namespace, tc := range map[string]struct {
		answer Answer
		dryRun bool
		want   []string
	}{
		"denied":   {Answer{Result: Denied, Stalls: true}, false, []string{fmt.Sprintf(reviewed, "denied", Denied)}},
		"forced":   {Answer{Result: Forced, Stalls: true}, false, []string{fmt.Sprintf(reviewed, "forced", Forced), fmt.Sprintf(stalled, "forced")}},
		"stalls":   {Answer{Result: Warned, Stalls: true}, false, []string{fmt.Sprintf(stalled, "stalls")}},
		"doubted":  {Answer{Result: Warned}, false, nil},
		"passed":   {Answer{Result: Passed}, false, nil},
		"dry-no":   {Answer{Result: Denied}, true, nil},
		"dry-slow": {Answer{Result: Warned, Stalls: true}, true, nil},
	} {
		review := func(context.Context, *admissionv1.AdmissionRequest) (Answer, error) { return tc.answer, nil }
		handler := Config{Reviewers: map[string]Reviewer{WorkloadsHook: review}, Warm: func() bool { return true }, Admits: func(_, _ string) bool { return true }}.Handler()
		call(handler, http.MethodPost, "/workloads/key", fmt.Sprintf(`{"request": {"namespace": %q, "dryRun": %t}}`, namespace, tc.dryRun))
		served := call(handler, http.MethodGet, "/metrics", "").Body.String()
		if got := regexp.MustCompile(`\w+\{namespace="`+namespace+`".*\}`).FindAllString(served, -1); !slices.Equal(got, tc.want) {
			t.Errorf("%s has the series %q, want %q", namespace, got, tc.want)
		}
	}
}
