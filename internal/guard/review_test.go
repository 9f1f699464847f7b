package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// BenchmarkReview answers whole requests in a namespace of 10,000 pods, which all belong to the workload in question.
func BenchmarkReview(b *testing.B) {
	const pods = 10_000
	sets := newRig(b)
	set := sets.statefulSet(pods)

	deployments := newRig(b)
	web := objects.Deployment("web", pods, set.Spec.Template.Spec)
	web.UID = "Deploymentweb"
	deployments.store(deployments.caches.replicaSets, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "ReplicaSetweb", OwnerReferences: controlledBy("Deployment", "web")},
		Spec:       appsv1.ReplicaSetSpec{Template: web.Spec.Template},
	})
	deployments.running(pods, &web.Spec.Template, controlledBy("ReplicaSet", "web"))
	larger := web.DeepCopy()
	larger.Spec.Template.Spec = resized(set, "cpu=2").Spec.Template.Spec

	for _, r := range []*rig{sets, deployments} {
		r.quota("limits.cpu=20000 limits.memory=20000Gi pods=20000", fmt.Sprintf("limits.cpu=%d limits.memory=%[1]dGi pods=%[1]d", pods))
	}
	sets.node("node-0", "cpu=100 memory=200Gi pods=110")
	sets.schedulerRenewed(0)
	onFullNode := pinned("cpu=1")
	onFullNode.Spec.NodeName = "node-0"

	for _, tc := range []struct {
		name string
		*rig
		hook string
		body []byte
		want string
	}{
		{"statefulset-passes", sets, workloadsHook, question(set, resized(set, "cpu=2")), "^passed"},
		{"statefulset-refused", sets, workloadsHook, question(set, resized(set, "cpu=3")), "^refused"},
		{"deployment-passes", deployments, workloadsHook, question(web, larger), "^passed"},
		{"scale-to-two-billion", sets, workloadsHook, scale(pods, 2_000_000_000), "^warned"},
		{"pinned-pod", sets, handOverHook, question(nil, onFullNode), "^patched"},
	} {
		b.Run(tc.name, func(b *testing.B) {
			tc.expect(tc.hook, tc.body, tc.want)
			b.ReportAllocs()
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				tc.post(tc.hook, tc.body)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
