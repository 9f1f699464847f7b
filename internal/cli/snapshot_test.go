package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/cli/snapshot"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

func snapshotOf(t *testing.T, server *apistub.Server) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.json")
	expect(t, server, "snapshot "+path, 0, "Saved")
	return path
}

// offline runs a command a year later, with a kubeconfig that does not exist.
func offline(t *testing.T, path, command string) (stdout, stderr string, code int) {
	var out, errOut strings.Builder
	args := append(strings.Fields(command), "--snapshot="+path, "--kubeconfig="+filepath.Join(t.TempDir(), "none"))
	code = Run(t.Context(), args, Environment{Out: &out, ErrOut: &errOut, Now: func() time.Time { return time.Now().AddDate(1, 0, 0) }})
	return out.String(), errOut.String(), code
}

func withPassword(password string) v1.PodSpec {
	spec := sized("cpu=1")
	spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: password}}
	return spec
}

func TestASnapshotHoldsNoSecret(t *testing.T) {
	const meta = `annotations: {kubectl.kubernetes.io/last-applied-configuration:
		'{"a": "hunter2", "spec": {"template": {"spec": {"containers": [{"name": "app", "args": ["hunter2"]}]}}}}', example.com/dsn: hunter2,
		k8s.v1.cni.cncf.io/networks: '[{"name": "net", "cni-args": {"key": "hunter2"}}]'}`
	const container = `{name: app, image: app, command: [hunter2], args: [hunter2], workingDir: /hunter2, env: [{name: A, value: hunter2}],
		livenessProbe: {httpGet: {port: 80, path: /hunter2, httpHeaders: [{name: A, value: hunter2}]}}, lifecycle: {postStart: {exec: {command: [hunter2]}}},
		securityContext: {windowsOptions: {gmsaCredentialSpec: hunter2}}}`
	const spec = `{containers: [` + container + `], initContainers: [` + container + `], ephemeralContainers: [` + container + `],
		volumes: [{name: a, csi: {driver: d, volumeAttributes: {key: hunter2}}}, {name: b, flexVolume: {driver: d, options: {key: hunter2}}},
		{name: c, gitRepo: {repository: hunter2}}]}`
	const template = `{metadata: {` + meta + `}, spec: ` + spec + `}`
	const conditions = `conditions: [{type: Custom, status: "False", message: hunter2}]`
	documents := [][2]string{
		{"v1 Pod", `spec: ` + spec + `, status: {` + conditions + `, containerStatuses: [{name: app, state: {waiting: {reason: RunContainerError, message: hunter2}},
			lastState: {terminated: {exitCode: 1, message: hunter2}}}]}`},
		{"v1 Secret", `data: {key: hunter2}`},
		{"v1 ConfigMap", `data: {key: hunter2}`},
		{"v1 ResourceQuota", `spec: {hard: {secrets: 3}}`},
		{"v1 Event", `type: Warning, reason: Unhealthy, message: hunter2`},
		{"v1 PersistentVolume", `spec: {mountOptions: [hunter2], csi: {driver: d, volumeAttributes: {key: hunter2}}}`},
		{"v1 ReplicationController", `spec: {template: ` + template + `}`},
		{"apps/v1 Deployment", `spec: {template: ` + template + `}, status: {conditions: [{type: ReplicaFailure, message: hunter2}]}`},
		{"apps/v1 DaemonSet", `spec: {template: ` + template + `}`},
		{"apps/v1 StatefulSet", `spec: {template: ` + template + `, volumeClaimTemplates: [{metadata: {` + meta + `}}]}`},
		{"apps/v1 ControllerRevision", `data: {key: hunter2, spec: {template: ` + template + `}}`},
		{"batch/v1 Job", `spec: {template: ` + template + `}`},
		{"batch/v1 CronJob", `spec: {jobTemplate: {metadata: {` + meta + `}, spec: {template: ` + template + `}}}`},
		{"storage.k8s.io/v1 StorageClass", `parameters: {key: hunter2}`},
		{"resource.k8s.io/v1 ResourceClaim", `spec: {devices: {config: [{opaque: {parameters: {key: hunter2}}}]}}`},
		{"k8s.cni.cncf.io/v1 NetworkAttachmentDefinition", `spec: {config: hunter2}`},
		{"example.com/v1 Widget", `spec: {name: hunter2, hunter2: {}, resources: [hunter2], template: ` + template + `}, status: {` + conditions + `}`},
		{"ray.io/v1 RayCluster", `spec: {headGroupSpec: {rayStartParams: {redis-password: hunter2}, template: ` + template + `}}`},
		{"postgresql.cnpg.io/v1 Cluster", `spec: {instances: 1, env: [{name: A, value: hunter2}], bootstrap: {initdb: {postInitSQL: [hunter2]}}}`},
	}
	server := apistub.New(t)
	for i, document := range documents {
		version, kind, _ := strings.Cut(document[0], " ")
		server.Add(operators.Parse(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, %s, metadata: {name: saved-%d-, %s,
			managedFields: [{manager: hunter2, fieldsV1: {"f:hunter2": {}}}]}}`, version, kind, document[1], i, meta)))
	}
	path := snapshotOf(t, server)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, leak := range regexp.MustCompile(`.{0,80}hunter2`).FindAll(content, -1) {
		t.Errorf("it holds %s", leak)
	}
	for i, document := range documents {
		if !strings.Contains(string(content), fmt.Sprintf(`"saved-%d-"`, i)) {
			t.Errorf("the %s is not saved at all", document[0])
		}
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestASnapshotGivesTheLiveAnswers(t *testing.T) {
	web := func(password string) *appsv1.Deployment { return objects.Deployment("web", 2, withPassword(password)) }
	const service = "rayservices.ray.io"
	ray := func(password string) runtime.Object {
		return operators.Sample(t, service, "image: app", "image: app, env: [{name: A, value: "+password+"}]")
	}
	server := smallCluster(t, slices.Concat(
		apistub.Deployed(web("old"), func(pod *v1.Pod) { apistub.Running(pod, "a") }), livePostgres(t, "1", "a", "b"),
		all{ray("old"), apistub.Quota("team", "requests.cpu=20", "requests.cpu=4"), objects.ZonedFacts("b", 2, 2), objects.AgentLease("b"),
			apistub.Held(apistub.Pod("big", objects.Burstable("cpu=9")), "no room"), apistub.Rejected(apistub.Pod("failed"), "a")})...)
	path := snapshotOf(t, server)
	// These tell where an answer comes from.
	origin := regexp.MustCompile(`(?m) '?--(kubeconfig|context|snapshot)=\S+|\s*^No dry run.*`)
	if stdout, _, _ := offline(t, path, "fit -f "+manifestOf(t, ray("old"))); strings.Contains(stdout, "second copy") {
		t.Errorf("an unchanged custom resource counts as changed:\n%s", stdout)
	}
	for command, want := range map[string]string{
		"":                                    "big",
		"nodes --zones --pods":                "db-b",
		"quota -A":                            "PROMISED",
		"why big":                             "waited for 60m",
		"why cluster/db":                      "2 of 2",
		"drain a":                             "web-1-0",
		"audit -A":                            "OutOfcpu",
		"clean":                               "OutOfcpu",
		"fit deployment/web":                  "2 placed already",
		"fit cluster/db":                      "2 placed already",
		"fit -f " + manifestOf(t, web("old")): "2 placed already",
		"fit -f " + manifestOf(t, web("new")): "updated replicas",
		"fit -f " + manifestOf(t, ray("old")): "of 3 replicas",
		"fit -f " + manifestOf(t, ray("new")): "second copy",
	} {
		live, _, liveCode := run(t, server.Kubeconfig(), strings.Fields(command)...)
		saved, stderr, code := offline(t, path, command)
		if diff := cmp.Diff(origin.ReplaceAllString(live, ""), origin.ReplaceAllString(saved, "")); diff != "" || code != liveCode || !strings.Contains(saved, want) {
			t.Errorf("%q exits %d and not %d, lacks %q, or differs (-live +saved):\n%s%s%s", command, code, liveCode, want, diff, saved, stderr)
		}
	}
}

func TestWhatWasForbiddenIsNotTakenToBeAbsent(t *testing.T) {
	server := smallCluster(t)
	server.Forbid("nodes")
	stdout, _, code := offline(t, snapshotOf(t, server), "fit -f "+manifestOf(t, objects.Pod("p", sized("cpu=1"))))
	if code != ExitError || !strings.Contains(stdout, "may or may not fit") {
		t.Errorf("exits %d with:\n%s", code, stdout)
	}
}

func TestABadSnapshotOrAWriteIsRefused(t *testing.T) {
	server := smallCluster(t, apistub.Rejected(apistub.Pod("failed"), "a"))
	path := snapshotOf(t, server)
	content, _ := os.ReadFile(path)
	edited := func(old, new string) string { return saved(t, strings.Replace(string(content), old, new, 1)) }
	huge := saved(t, "")
	if err := os.Truncate(huge, snapshot.MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ path, command, want string }{
		{saved(t, string(content[:len(content)/2])), "nodes", "is cut short"},
		{saved(t, ""), "nodes", "is empty"},
		{saved(t, "kind: Pod"), "nodes", "is not a snapshot"},
		{saved(t, `{"kind": "List", "items": []}`), "nodes", "is not a snapshot"},
		{edited(`"format":1`, `"format":2`), "nodes", "has format 2"},
		{edited(`"cpu":"4"`, `"cpu":"1e999999999"`), "nodes", "is damaged"},
		{edited(`"resources":[`, `"resources":[null,`), "nodes", "is damaged"},
		{huge, "nodes", "at most 512 MiB"},
		{"", "nodes", "needs the name of a file"},
		{path, "clean --yes", "cannot run from a snapshot"},
		{path, "uninstall", "cannot run from a snapshot"},
	} {
		if stdout, stderr, code := offline(t, tc.path, tc.command); code != ExitError || stdout != "" || !strings.Contains(stderr, tc.want) {
			t.Errorf("exits %d with %q and %q, want %q", code, stdout, stderr, tc.want)
		}
	}
	if _, stderr, code := offline(t, saved(t, "\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n")), "nodes"); code != 0 {
		t.Errorf("as Notepad saves it: %s", stderr)
	}

	expect(t, server, "snapshot "+saved(t, "precious"), 2, "is not a snapshot, so it is left")
	server.Fail("pods", apierrors.NewInternalError(errors.New("etcd is down")))
	expect(t, server, "snapshot "+path, 2, "etcd is down")
	if after, _ := os.ReadFile(path); string(after) != string(content) {
		t.Error("a failed snapshot changed the earlier one")
	}
}
