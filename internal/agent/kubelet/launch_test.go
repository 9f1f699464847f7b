package kubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// host has a kubelet's files, and as yet no process.
type host fstest.MapFS

func newHost() host {
	const kind = "kind: KubeletConfiguration\n"
	h := host{}
	for name, content := range map[string]string{
		"etc/kubelet.yaml": kind + "cpuManagerPolicy: static\ntopologyManagerPolicy: best-effort\nallowedUnsafeSysctls: [a, b]\n" +
			"cpuManagerPolicyOptions: {one: 'true', two: 'true'}\nfeatureGates: {A: true, B: true}\n",
		"etc/kubelet.d/10-first.conf":   kind + "topologyManagerPolicy: restricted\ntopologyManagerScope: pod\nallowedUnsafeSysctls: [c]\n",
		"etc/kubelet.d/20/nested.conf":  kind + "topologyManagerPolicy: single-numa-node\ncpuManagerPolicyOptions: {one: null, three: 'true'}\n",
		"etc/kubelet.d/30-skipped.yaml": kind + "topologyManagerPolicy: none\n",
		"etc/broken.d/10-mistyped.conf": kind + "featureGates: [a]\n",
	} {
		h[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return h
}

// run adds a process named kubelet. pids are its numbers, from the host's namespace inwards.
func (h host) run(pids string, uid int, args string) host {
	dir := "proc/" + strings.Fields(pids)[0]
	h[dir+"/status"] = &fstest.MapFile{Data: fmt.Appendf(nil, "Name:\tkubelet\nUid:\t%d\t0\t0\t0\nNSpid:\t%s\nNSpgid:\t1\n", uid, pids)}
	h[dir+"/cmdline"] = &fstest.MapFile{Data: []byte(strings.Join(strings.Fields("/usr/bin/kubelet "+args), "\x00") + "\x00")}
	return h
}

func TestLaunchConfigFollowsTheKubeletsPrecedence(t *testing.T) {
	const files = "--config /etc/kubelet.yaml --config-dir=/etc/kubelet.d/ "
	for name, tc := range map[string]struct {
		args string
		want Config
	}{
		"flags alone": {"-v 2 --rotate-certificates --cpu_manager_policy static --node-labels=a=b --feature-gates=A=true", Config{
			CPUManagerPolicy: "static", FeatureGates: map[string]bool{"A": true},
		}},
		"drop-ins over the file": {files, Config{
			Kind: "KubeletConfiguration", CPUManagerPolicy: "static", TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "pod",
			AllowedUnsafeSysctls: []string{"c"}, CPUManagerPolicyOptions: map[string]string{"two": "true", "three": "true"},
			FeatureGates: map[string]bool{"A": true, "B": true},
		}},
		"flags over both": {files + "--topology-manager-policy=none --cpu-manager-policy-options=four=true --allowed-unsafe-sysctls=d,e " +
			"--allowed-unsafe-sysctls f --feature-gates=B=false,C=true", Config{
			Kind: "KubeletConfiguration", CPUManagerPolicy: "static", TopologyManagerPolicy: "none", TopologyManagerScope: "pod",
			AllowedUnsafeSysctls: []string{"d", "e", "f"}, CPUManagerPolicyOptions: map[string]string{"four": "true"},
			FeatureGates: map[string]bool{"A": true, "B": false, "C": true},
		}},
	} {
		h := newHost().run("7", 0, tc.args).run("8\t1", 0, "--topology-manager-policy=of-a-pod").run("9", 1000, "--topology-manager-policy=of-a-user")
		got, err := LaunchConfig(fstest.MapFS(h), "")
		if diff := cmp.Diff(&tc.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestLaunchConfigNeverGuesses(t *testing.T) {
	for wantErr, h := range map[string]host{
		"no process":        newHost(),
		"2 processes":       newHost().run("7", 0, "").run("8", 0, ""),
		"/home/config.yaml": newHost().run("7", 0, "--config=/home/config.yaml"),
		"/home/drop-ins":    newHost().run("7", 0, "--config-dir=/home/drop-ins"),
		"10-mistyped.conf":  newHost().run("7", 0, "--config-dir=/etc/broken.d"),
		"relative":          newHost().run("7", 0, "--config=etc/kubelet.yaml"),
	} {
		if _, err := LaunchConfig(fstest.MapFS(h), ""); err == nil || !strings.Contains(err.Error(), wantErr) {
			t.Errorf("got error %v, want %q", err, wantErr)
		}
	}
}

func TestNamedFileYieldsToVisibleFlags(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(configYAML), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, h := range map[string]host{"static": newHost(), "none": newHost().run("7", 0, "--config=/elsewhere --cpu-manager-policy=none")} {
		if got, err := LaunchConfig(fstest.MapFS(h), file); err != nil || got.CPUManagerPolicy != want {
			t.Errorf("got %+v, %v, want policy %s", got, err, want)
		}
	}
}
