package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// denying is a handler whose check denies every request.
func denying(warm bool) http.Handler {
	deny := func(context.Context, *admissionv1.AdmissionRequest) (Answer, error) {
		return Answer{Result: Denied, Denial: "no"}, nil
	}
	admits := func(_, key string) bool { return key == "key" }
	return Config{Reviewers: map[string]Reviewer{PodsHook: deny}, Warm: func() bool { return warm }, Admits: admits}.Handler()
}

func call(handler http.Handler, method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
	return w
}

const question = `{"request": {"uid": "request"}}`

func TestBadRequestsAreErrorsAndNotDenials(t *testing.T) {
	for name, tc := range map[string]struct {
		body string
		want int
	}{
		"too large":  {strings.Repeat(" ", maxBodyBytes+1), http.StatusRequestEntityTooLarge},
		"too deep":   {strings.Repeat("[", 1<<20), http.StatusBadRequest},
		"no request": {"{}", http.StatusBadRequest},
	} {
		if w := call(denying(true), http.MethodPost, "/pods/key", tc.body); w.Code != tc.want {
			t.Errorf("%s: got %d %s, want %d", name, w.Code, w.Body, tc.want)
		}
	}
}

func TestOnlyTheRegisteredPathIsAnswered(t *testing.T) {
	for path, want := range map[string]bool{"/pods/key": true, "/pods": false, "/pods/": false, "/pods/other": false, "/pods/key/more": false} {
		if w := call(denying(true), http.MethodPost, path, question); strings.Contains(w.Body.String(), "allowed") != want {
			t.Errorf("%s gives %d %s", path, w.Code, w.Body)
		}
	}
}

func TestReadyAndJudgingOnlyWhenWarm(t *testing.T) {
	for _, warm := range []bool{false, true} {
		for path, want := range map[string]bool{"/livez": true, "/metrics": true, "/readyz": warm} {
			if w := call(denying(warm), http.MethodGet, path, ""); (w.Code == http.StatusOK) != want {
				t.Errorf("with warm %t, %s gives %d", warm, path, w.Code)
			}
		}
		if w := call(denying(warm), http.MethodPost, "/pods/key", question); strings.Contains(w.Body.String(), `"allowed":true`) == warm {
			t.Errorf("with warm %t, the answer is %s", warm, w.Body)
		}
	}
}
