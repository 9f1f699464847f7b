package guard

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/test/objects"
)

func TestBadRequestsAreErrorsAndNotRefusals(t *testing.T) {
	r, _, _ := database(t)
	for name, tc := range map[string]struct {
		body []byte
		want int
	}{
		"too large":    {bytes.Repeat([]byte(" "), maxBodyBytes+1), http.StatusRequestEntityTooLarge},
		"too deep":     {bytes.Repeat([]byte("["), 1<<20), http.StatusBadRequest},
		"no request":   {[]byte("{}"), http.StatusBadRequest},
		"another kind": {question(nil, objects.Quota("team", "")), http.StatusBadRequest},
	} {
		if w := r.post(workloadsHook, tc.body); w.Code != tc.want {
			t.Errorf("%s: got %d %s, want %d", name, w.Code, w.Body, tc.want)
		}
	}
}

func TestReadyOnlyWhenWarm(t *testing.T) {
	r := newRig(t)
	for _, warm := range []bool{false, true} {
		r.warm.Store(warm)
		for path, want := range map[string]bool{"/livez": true, "/metrics": true, "/readyz": warm} {
			w := httptest.NewRecorder()
			if r.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil)); (w.Code == http.StatusOK) != want {
				t.Errorf("with warm %t, %s gives %d", warm, path, w.Code)
			}
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, arg := range []string{
		"--mode=off", "--namespace=", "--url=http://host", "--url=https://host/path", "--url=127.0.0.1:9443",
		"--scheduler-lease=lease", "--scheduler-name=", "--tls-cert-file=f", "--tls-ca-file=f",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, err := parse(arg); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestRenewalKeepsTheLastCertificateTrusted(t *testing.T) {
	const host = "127.0.0.1"
	first := must(keyPair{cert: []byte("damaged")}.renewed(host))
	second := must(first.renewed(host))
	third := must(second.renewed(host))
	now := time.Now()
	for name, holds := range map[string]bool{
		"a new pair is usable":            second.usable(host, now.Add(renewBefore)),
		"but not for another host":        !second.usable("example", now),
		"nor past its life":               !second.usable(host, now.Add(certificateLife)),
		"its bundle trusts the last one":  keyPair{first.cert, first.key, second.bundle}.usable(host, now),
		"and none from before that":       !keyPair{first.cert, first.key, third.bundle}.usable(host, now),
		"a key of another pair is no use": !keyPair{second.cert, first.key, second.bundle}.usable(host, now),
	} {
		if !holds {
			t.Errorf("not true: %s", name)
		}
	}
}

func FuzzReview(f *testing.F) {
	klog.SetLogger(klog.Logger{})
	f.Cleanup(klog.ClearLogger)
	r, before, after := database(f)
	r.node("edge", "cpu=4 memory=8Gi pods=110")
	r.schedulerRenewed(0)
	spec := after.Spec.Template.Spec
	for _, seed := range [][]byte{
		question(before, after), scale(1, 3), scale(1, -3), question(nil, pinned("cpu=5")), question(nil, objects.Job("db", 3, spec)),
		question(before, objects.Deployment("db", -1, spec)), question(objects.DaemonSet("db", objects.Spec()), objects.DaemonSet("db", spec)),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, hook := range []string{workloadsHook, handOverHook, podsHook} {
			w := r.post(hook, body)
			if w.Code == http.StatusBadRequest {
				continue
			}
			var review admissionv1.AdmissionReview
			if err := json.Unmarshal(w.Body.Bytes(), &review); err != nil || review.Response == nil {
				t.Fatalf("%s answered %d %s", hook, w.Code, w.Body)
			}
			if a := review.Response; !a.Allowed && (hook == handOverHook || a.Result.Message == "") || a.Patch != nil && hook != handOverHook {
				t.Fatalf("%s answered %s", hook, w.Body)
			}
		}
	})
}
