package kubelet

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const (
	configYAML = "kind: KubeletConfiguration\ncpuManagerPolicy: static\nallowedUnsafeSysctls:\n- net.core.*\nstaticPodURLHeader: {token: [secret]}\n"
	configJSON = `{"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "allowedUnsafeSysctls": ["net.core.*"]}`
)

func parseFile(file io.Reader) (config *Config, err error) {
	document, err := configDocument(file)
	if err == nil {
		err = json.Unmarshal(document, &config)
	}
	return config, err
}

func TestConfigAsUsersSaveIt(t *testing.T) {
	want := v1alpha1.KubeletSettings{
		Version: "v1.35.2-eks-4f2d", TopologyManagerPolicy: "none", TopologyManagerScope: "container", CPUManagerPolicy: "static",
		MemoryManagerPolicy: "None", AllowedUnsafeSysctls: []string{"net.core.*"}, PodLevelResources: true,
	}
	for name, file := range map[string]string{
		"YAML":                  configYAML,
		"JSON":                  configJSON,
		"JSON with tabs":        strings.ReplaceAll(configJSON, " ", "\n\t"),
		"CRLF":                  strings.ReplaceAll("---\n"+configYAML, "\n", "\r\n"),
		"YAML after a BOM":      "\ufeff" + configYAML,
		"JSON after a BOM":      "\ufeff" + configJSON,
		"a BOM and a separator": "\ufeff---\n" + configYAML,
		"empty documents":       "# comment\n---\n---\n" + configYAML + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			config, err := parseFile(strings.NewReader(file))
			if err != nil {
				t.Fatal(err)
			}
			got, err := config.Settings(want.Version)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}

func TestBadConfig(t *testing.T) {
	for name, tc := range map[string]struct{ file, wantErr string }{
		"empty":        {"", "no KubeletConfiguration"},
		"a kubeconfig": {"kind: Config\n", "no KubeletConfiguration"},
		"a wrong type": {configYAML + "featureGates: [a]\n", "featureGates"},
		"too large":    {configYAML + strings.Repeat("#\n", maxConfigBytes), "larger than 1 MiB"},
	} {
		if _, err := parseFile(strings.NewReader(tc.file)); err == nil || !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%s: got error %v, want %q", name, err, tc.wantErr)
		}
	}
	if _, err := parseConfigz(strings.NewReader(`{"other": {}}`)); err == nil {
		t.Error("a configz with no kubeletconfig was accepted")
	}
}

func TestGatesFollowTheRelease(t *testing.T) {
	type gates = map[string]bool
	for _, tc := range []struct {
		release                     string
		gates                       gates
		wantResources, wantManagers bool
	}{
		{"v1.34.0", nil, true, false},
		{"v1.37.2", nil, true, false},
		{"v1.34.0", gates{"PodLevelResources": false}, false, false},
		{"v1.35.0", gates{"AllBeta": false}, false, false},
		{"v1.35.0", gates{"AllBeta": false, "PodLevelResources": true}, true, false},
		{"v1.35.0", gates{"AllAlpha": true}, true, false},
		{"v1.36.1+k3s1", gates{"AllAlpha": true}, true, true},
		{"v1.36.1", gates{"AllBeta": true}, true, false},
		{"v1.37.0-gke.1", gates{"AllBeta": true}, true, true},
		{"v1.37.0", gates{"PodLevelResourceManagers": true}, true, true},
	} {
		got, err := (&Config{FeatureGates: tc.gates}).Settings(tc.release)
		if err != nil || got.PodLevelResources != tc.wantResources || got.PodLevelResourceManagers != tc.wantManagers {
			t.Errorf("%s with %v: got %+v, %v", tc.release, tc.gates, got, err)
		}
	}
	for _, release := range []string{"v1.33.9", ""} {
		if _, err := new(Config).Settings(release); err == nil {
			t.Errorf("release %q was accepted", release)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{configYAML, configJSON, `{"kubeletconfig":` + configJSON + `}`, "a: &a [*a]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fromFile, fileErr := parseFile(bytes.NewReader(data))
		fromConfigz, configzErr := parseConfigz(bytes.NewReader(data))
		if (fromFile == nil) == (fileErr == nil) || (fromConfigz == nil) == (configzErr == nil) {
			t.Fatalf("want a configuration or an error: got %v, %v and %v, %v", fromFile, fileErr, fromConfigz, configzErr)
		}
		for _, config := range []*Config{fromFile, fromConfigz} {
			if config == nil {
				continue
			}
			s, err := config.Settings("v1.37.2")
			if err != nil || s.CPUManagerPolicy == "" || s.MemoryManagerPolicy == "" || s.TopologyManagerPolicy == "" || s.TopologyManagerScope == "" {
				t.Errorf("got %+v, %v", s, err)
			}
		}
	})
}
