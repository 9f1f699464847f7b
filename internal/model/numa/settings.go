package numa

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"

	buildversion "headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// policy is the topology manager's.
type policy uint8

const (
	policyNone policy = iota
	bestEffort
	restricted
	singleZone
)

var policyByName = map[string]policy{
	"": policyNone, "none": policyNone, "best-effort": bestEffort, "restricted": restricted, "single-numa-node": singleZone,
}

// settings are the kubelet's, in the model's terms.
type settings struct {
	policy           policy
	podScope         bool
	preferClosest    bool
	staticCPUs       bool
	staticMemory     bool
	podLevelManagers bool

	fullCores     bool
	acrossZones   bool
	acrossCores   bool
	alignBySocket bool
	alignByCache  bool

	// deviceHintsOverAllZones: before 1.36, a device's hints also ranged over zones that hold no such device.
	deviceHintsOverAllZones bool
	// evenSplitOnly: before 1.37, CPUs distributed across zones ignored sockets, and never shrank a zone's share.
	evenSplitOnly bool
}

// readSettings also tells whether the model knows every setting that is in force.
func readSettings(k *v1alpha1.KubeletSettings) (s settings, known bool, err error) {
	minor := uint(buildversion.Minor)
	if k.Version != "" {
		v, err := version.ParseGeneric(k.Version)
		if err != nil {
			return s, false, fmt.Errorf("kubelet version: %w", err)
		}
		minor = v.Minor()
	}
	s.deviceHintsOverAllZones, s.evenSplitOnly = minor < 36, minor < 37
	s.podLevelManagers = k.PodLevelResources && k.PodLevelResourceManagers

	s.policy, known = policyByName[k.TopologyManagerPolicy]
	// choice reads a setting that has a default and one other value. An unknown one counts as the other.
	choice := func(value, usual, other string) bool {
		isUsual := value == "" || value == usual
		known = known && (isUsual || value == other)
		return !isUsual
	}
	options := func(values map[string]string, flags map[string]*bool) {
		for name, value := range values {
			flag, ok := flags[name]
			if flag != nil {
				on, err := strconv.ParseBool(value)
				*flag, ok = on, err == nil
			}
			known = known && ok
		}
	}
	s.staticCPUs = choice(k.CPUManagerPolicy, "none", "static")
	s.staticMemory = choice(k.MemoryManagerPolicy, "None", "Static")
	if s.policy != policyNone {
		s.podScope = choice(k.TopologyManagerScope, "container", "pod")
		options(k.TopologyManagerPolicyOptions, map[string]*bool{
			"prefer-closest-numa-nodes": &s.preferClosest,
			"max-allowable-numa-nodes":  nil,
		})
		s.preferClosest = s.preferClosest && s.policy != singleZone
	}
	if s.staticCPUs {
		options(k.CPUManagerPolicyOptions, map[string]*bool{
			"full-pcpus-only":                  &s.fullCores,
			"distribute-cpus-across-numa":      &s.acrossZones,
			"distribute-cpus-across-cores":     &s.acrossCores,
			"align-by-socket":                  &s.alignBySocket,
			"prefer-align-cpus-by-uncorecache": &s.alignByCache,
			"strict-cpu-reservation":           nil, // changes only the shared pool
		})
	}
	// The first release of that gate treats containers with no memory of their own differently.
	return s, known && (!s.podLevelManagers || minor >= 37), nil
}
