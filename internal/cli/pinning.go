package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/answer"
)

// everyWorkload is the value of a bare --require-pinned.
const everyWorkload = "*"

// pinningFlag adds --require-pinned and --any-zone to "fit", and returns what applies them to the answer.
func pinningFlag(cmd *cobra.Command) func(*answer.Fit) {
	const name = "require-pinned"
	required := cmd.Flags().StringSlice(name, nil,
		"Fail unless the pods get exclusive CPUs, hugepages and devices in one NUMA zone. Give =NAME,... to ask that of only some workloads")
	cmd.Flags().Lookup(name).NoOptDefVal = everyWorkload
	anyZone := cmd.Flags().StringSlice("any-zone", nil,
		"Device resources or claims that need no NUMA zone for a pod to count as pinned, such as one for /dev/fuse")

	var unmatched []string
	// This runs only if all else passed, when a misspelt name would otherwise leave a pipeline green.
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if len(unmatched) > 0 {
			return fmt.Errorf("--%s: no workload given matches %q", name, unmatched[0])
		}
		return nil
	}
	return func(fit *answer.Fit) {
		for _, w := range fit.Workloads {
			allowAnyZone(w.Pinning, *anyZone)
		}
		unmatched = slices.DeleteFunc(slices.Clone(*required), func(workload string) bool { return requirePinned(fit, workload) })
	}
}

// allowAnyZone drops the doubts about devices whose zone is not known and, by the user's word, does not matter.
func allowAnyZone(p *answer.Pinning, devices []string) {
	if p == nil || len(p.Obstacles) == 0 {
		return
	}
	p.Obstacles = slices.DeleteFunc(p.Obstacles, func(o answer.PinningObstacle) bool { return o.Device != "" && slices.Contains(devices, o.Device) })
	if len(p.Obstacles) == 0 {
		p.Verdict = answer.Pinned
	}
}

// requirePinned fails the answer if the workloads of that name are not known to be pinned, and tells whether there are any.
func requirePinned(fit *answer.Fit, name string) (found bool) {
	for _, w := range fit.Workloads {
		if name != everyWorkload && name != w.Workload.Name && name != w.Workload.String() {
			continue
		}
		found = true
		if name == everyWorkload && slices.Contains(fit.Hooks, w.Workload) {
			continue // A Helm hook, such as a migration, is asked to be pinned only by name.
		}
		verdict := answer.PinningUnknown
		if w.Pinning != nil {
			w.Pinning.Required, verdict = true, w.Pinning.Verdict
		}
		switch {
		case verdict == answer.NotPinned || verdict == answer.PartlyPinned:
			fit.Verdict = answer.DoesNotFit
		case verdict == answer.PinningUnknown && fit.Verdict == answer.Fits:
			fit.Verdict = answer.CannotTell
		}
	}
	return found
}
