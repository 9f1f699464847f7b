package kubelet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/yaml"

	buildversion "headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const maxConfigBytes = 1 << 20

// Config is the part of a KubeletConfiguration that the agent needs. The rest, which may be secret, is never kept.
type Config struct {
	Kind                         string            `json:"kind"`
	Address                      string            `json:"address"`
	TopologyManagerPolicy        string            `json:"topologyManagerPolicy"`
	TopologyManagerScope         string            `json:"topologyManagerScope"`
	TopologyManagerPolicyOptions map[string]string `json:"topologyManagerPolicyOptions"`
	CPUManagerPolicy             string            `json:"cpuManagerPolicy"`
	CPUManagerPolicyOptions      map[string]string `json:"cpuManagerPolicyOptions"`
	MemoryManagerPolicy          string            `json:"memoryManagerPolicy"`
	AllowedUnsafeSysctls         []string          `json:"allowedUnsafeSysctls"`
	FeatureGates                 map[string]bool   `json:"featureGates"`
}

// configDocument returns the first KubeletConfiguration of a YAML or JSON file, as JSON.
func configDocument(file io.Reader) ([]byte, error) {
	limited := &io.LimitedReader{R: file, N: maxConfigBytes + 1}
	decoder := yaml.NewYAMLToJSONDecoder(limited)
	for {
		var document json.RawMessage
		var config Config
		err := decoder.Decode(&document)
		if err == nil && len(document) > 0 {
			err = json.Unmarshal(document, &config)
		}
		switch {
		case limited.N == 0:
			return nil, errors.New("it is larger than 1 MiB")
		case errors.Is(err, io.EOF):
			return nil, errors.New("it holds no KubeletConfiguration")
		case err != nil:
			return nil, err
		case config.Kind == "KubeletConfiguration":
			return document, nil
		}
	}
}

func parseConfigz(body io.Reader) (*Config, error) {
	var configz struct {
		Config *Config `json:"kubeletconfig"`
	}
	if err := json.NewDecoder(io.LimitReader(body, maxConfigBytes)).Decode(&configz); err != nil {
		return nil, err
	}
	if configz.Config == nil {
		return nil, errors.New("the answer has no kubeletconfig")
	}
	return configz.Config, nil
}

// Settings fills in the defaults of a kubelet release, such as v1.34.2-eks-1. It leaves out the reserved CPUs,
// which the configuration need not list.
func (c *Config) Settings(release string) (v1alpha1.KubeletSettings, error) {
	v, err := version.ParseGeneric(release)
	if err != nil {
		return v1alpha1.KubeletSettings{}, fmt.Errorf("the kubelet's version: %w", err)
	}
	if v.LessThan(version.MajorMinor(1, buildversion.OldestMinor)) {
		return v1alpha1.KubeletSettings{}, fmt.Errorf("the kubelet is %s, and the agent needs 1.%d or later", release, buildversion.OldestMinor)
	}
	settings := v1alpha1.KubeletSettings{
		Version:                      release,
		TopologyManagerPolicy:        cmp.Or(c.TopologyManagerPolicy, "none"),
		TopologyManagerScope:         cmp.Or(c.TopologyManagerScope, "container"),
		TopologyManagerPolicyOptions: c.TopologyManagerPolicyOptions,
		CPUManagerPolicy:             cmp.Or(c.CPUManagerPolicy, "none"),
		CPUManagerPolicyOptions:      c.CPUManagerPolicyOptions,
		MemoryManagerPolicy:          cmp.Or(c.MemoryManagerPolicy, "None"),
		AllowedUnsafeSysctls:         c.AllowedUnsafeSysctls,
		PodLevelResources:            c.gate(true, "PodLevelResources", "AllBeta"),
	}
	switch {
	case v.AtLeast(version.MajorMinor(1, 37)):
		settings.PodLevelResourceManagers = c.gate(false, "PodLevelResourceManagers", "AllBeta")
	case v.AtLeast(version.MajorMinor(1, 36)):
		settings.PodLevelResourceManagers = c.gate(false, "PodLevelResourceManagers", "AllAlpha")
	}
	return settings, nil
}

// RecordsAdmissions is false for a kubelet that may write no allocated_pods_state, which 1.34 allows.
func (c *Config) RecordsAdmissions() bool {
	return c.gate(true, "InPlacePodVerticalScaling", "AllBeta")
}

// gate returns the first of the named feature gates that is set.
func (c *Config) gate(byDefault bool, names ...string) bool {
	for _, name := range names {
		if on, set := c.FeatureGates[name]; set {
			return on
		}
	}
	return byDefault
}
