package checkpoint

import (
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"
)

var errNoPolicy = errors.New("it names no policy")

// CPU is the state of the CPU manager.
type CPU struct {
	Policy string
	// Pods maps a pod to the CPUs that it and its containers hold.
	Pods map[types.UID]cpuset.CPUSet
}

func parseCPU(data []byte) (CPU, error) {
	var file struct {
		PolicyName string                          `json:"policyName"`
		Entries    map[types.UID]map[string]string `json:"entries"`
		PodEntries map[types.UID]struct {
			CPUSet string `json:"cpuSet"`
		} `json:"podEntries"`
	}
	if err := unwrap(data, &file); err != nil {
		return CPU{}, err
	}
	if file.PolicyName == "" {
		return CPU{}, errNoPolicy
	}
	state := CPU{Policy: file.PolicyName, Pods: map[types.UID]cpuset.CPUSet{}}
	for uid, containers := range file.Entries {
		for _, list := range containers {
			if err := state.add(uid, list); err != nil {
				return CPU{}, err
			}
		}
	}
	for uid, pod := range file.PodEntries {
		if err := state.add(uid, pod.CPUSet); err != nil {
			return CPU{}, err
		}
	}
	return state, nil
}

// absurdCPU finds an ID beyond what Linux supports. cpuset.Parse would expand a range up to it.
var absurdCPU = regexp.MustCompile(`[0-9]{5}`)

func (c CPU) add(uid types.UID, list string) error {
	if absurdCPU.MatchString(list) {
		return fmt.Errorf("pod %s holds a CPU above 9999", uid)
	}
	cpus, err := cpuset.Parse(list)
	if err != nil {
		return fmt.Errorf("the CPUs of pod %s: %w", uid, err)
	}
	c.Pods[uid] = cpus.Union(c.Pods[uid])
	return nil
}
