package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/model/kinds"
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: proxy, image: proxy, securityContext: {privileged: true}}
      - name: app
        image: app
        resources:
          limits: {cpu: 500m, memory: 1Gi}
`

func read(t testing.TB, path string) (*Bundle, error) {
	connection := genericclioptions.NewConfigFlags(false)
	*connection.KubeConfig, *connection.Namespace = os.DevNull, "shop"
	return Read(connection, kinds.Builtin(), resource.FilenameOptions{Filenames: []string{path}}, nil)
}

func write(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectWeb(t *testing.T, b *Bundle, err error) {
	t.Helper()
	if err != nil || len(b.Workloads) != 1 {
		t.Fatalf("got %+v, %v; want one workload", b, err)
	}
	w := b.Workloads[0]
	if cpu := w.Template.Spec.Containers[1].Resources.Limits.Cpu(); w.Ref.String() != "deployment/web" || w.Ref.Namespace != "shop" || w.Replicas != 3 || cpu.MilliValue() != 500 {
		t.Errorf("got %+v with %d replicas of %s", w.Ref, w.Replicas, cpu)
	}
}

func TestFilesReadAsUsersSaveThem(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(web))
	if err != nil {
		t.Fatal(err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(web)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"plain":           web,
		"Notepad":         "\ufeff" + strings.ReplaceAll(web, "\n", "\r\n"),
		"PowerShell":      utf16,
		"empty documents": "---\n# Source: chart/empty.yaml\n---\n" + web + "---\n",
		"JSON":            string(asJSON),
		"a List":          `{"apiVersion":"v1","kind":"List","items":[` + string(asJSON) + `]}`,
		"Lists in a List": `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"List","items":[]},{"apiVersion":"v1","kind":"List","items":[` +
			`{"apiVersion":"apps/v1","kind":"DeploymentList","items":[` + strings.Replace(string(asJSON), `"apiVersion":"apps/v1","kind":"Deployment",`, "", 1) + `]}]}]}`,
		"other kinds": "{apiVersion: batch.example.com/v1, kind: Job, metadata: {name: j}}\n---\n{apiVersion: v1, kind: Service, metadata: {name: s}}\n---\n" + web,
		"given twice": strings.Replace(web, "replicas: 3", "replicas: 9", 1) + "---\n" + web,
	} {
		t.Run(name, func(t *testing.T) {
			b, err := read(t, write(t, content))
			expectWeb(t, b, err)
		})
	}
	t.Run("a folder", func(t *testing.T) {
		b, err := read(t, filepath.Dir(write(t, web)))
		expectWeb(t, b, err)
	})
	t.Run("standard input", func(t *testing.T) {
		defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
		if os.Stdin, err = os.Open(write(t, web)); err != nil {
			t.Fatal(err)
		}
		defer os.Stdin.Close()
		b, err := read(t, "-")
		expectWeb(t, b, err)
	})
}

func TestAMistakeIsNamedByFileAndField(t *testing.T) {
	const app = "spec.template.spec.containers[1]"
	for _, c := range []struct{ old, new, want string }{
		{"1Gi", "1GB", app + `.resources.limits.memory: "1GB" is not a quantity`},
		{"500m", `"1e-999999999"`, app + `.resources.limits.cpu: "1e-999999999" is not a quantity`},
		{"500m", "-1", app + ".resources.limits[cpu]: Invalid value"},
		{"limits:", "limit:", `unknown field "` + app + `.resources.limit"`},
		{"image: app", "image: 1.5", app + ".image: must be a string, so put 1.5 in quotes"},
		{"replicas: 3", `replicas: "3"`, `spec.replicas: must be a whole number within range, not "3"`},
		{"replicas: 3", "replicas: 3000000000", "spec.replicas: must be a whole number within range"},
		{"replicas: 3", "replicas: {a: {b: 1}}", "spec.replicas: cannot be a map"},
		{"replicas: 3", "replicas: -1", "spec.replicas: Invalid value"},
		{"replicas: 3", "strategy: {rollingUpdate: {maxSurge: lots}}", "spec.strategy.rollingUpdate.maxSurge: Invalid value"},
		{"limits: {", "requests: {cpu: 1}\n          limits: {", app + ".resources.requests: Invalid value"},
		{"matchLabels: {app: web}", "matchLabels: {app: wb}", "spec.template.metadata.labels: Invalid value"},
		{"apps/v1", "extensions/v1beta1", "apiVersion: must be apps/v1"},
		{"{name: web}", "{name: web, namespace: other}", `metadata.namespace: is "other", but --namespace is "shop"`},
		{"{name: web}", "{}", "metadata.name: Required value"},
		{"kind: Deployment", "kind: Deploymnet", `kind: apps/v1 has no "Deploymnet"`},
		{"  replicas", "\treplicas", "line 5"},
	} {
		path := write(t, strings.Replace(web, c.old, c.new, 1))
		if _, err := read(t, path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("with %s: got %v, want the path and %q", c.new, err, c.want)
		}
	}
}

func FuzzReadGivesWorkloadsOrAnError(f *testing.F) {
	for _, seed := range []string{
		web, "", "kind: Pod", "[]", "{apiVersion: v1, kind: List, items: [1]}", strings.Repeat("[", 20000),
		"{apiVersion: v1, kind: ReplicationController, metadata: {name: a}}",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: null}",
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [null]}}",
		"{apiVersion: v1, kind: Pod, metadata: 1}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if b, err := read(t, write(t, content)); err == nil && len(b.Workloads)+len(b.Hooks)+len(b.Unexamined)+len(b.Autoscalers) == 0 {
			t.Error("neither a workload nor an error")
		}
	})
}
