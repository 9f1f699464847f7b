package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"headroom.internal/headroom/test/cluster/programs"
)

const welcome = `
The playground is up, with Headroom's scheduler, agents and guard, and the stock scheduler beside them.
Kubelets are real; containers only pretend to run. In another terminal:

  export KUBECONFIG=%s PATH=%s:"$PATH"

Each namespace holds one of the demo's failures:

  kubectl headroom                                 # the cluster at a glance
  kubectl headroom nodes numa-1 --zones            # what is free in each NUMA zone
  kubectl headroom why -n numa deployment/router   # why its third replica waits
  kubectl headroom why -n outage deployment/web    # what the lost node left behind
  kubectl headroom quota -n quota                  # the room under a quota
  kubectl set resources -n quota statefulset/database --requests=cpu=4 --limits=cpu=4   # the guard refuses

A pod of your own is Headroom's to place if it has schedulerName: headroom.
Ctrl-C ends the cluster and removes its files.
`

func runPlayground(ctx context.Context) error {
	s := &side{headroom: true, allAgents: true}
	defer s.close()
	fmt.Println("Starting a cluster with real kubelets on invented machines...")
	for _, step := range []func(context.Context) error{s.start, s.prepare, s.play} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	// The getting-started page counts on two routers having taken their hugepages.
	numa := s.stages[slices.IndexFunc(scenes, func(s scene) bool { return s.name == splitHugepages.name })]
	if err := numa.waitRunning(ctx, splitHugepages.app, 2); err != nil {
		return err
	}

	// A folder of only these, so that nothing else of the user's PATH is shadowed.
	bin := filepath.Join(s.cluster.Dir, "bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return err
	}
	for _, program := range []programs.Program{programs.Kubectl, programs.Plugin} {
		path, err := program.Path()
		if err != nil {
			return err
		}
		if err := os.Symlink(path, filepath.Join(bin, string(program))); err != nil {
			return err
		}
	}
	// kubectl looks for this name when it completes the plugin's arguments.
	if err := os.Symlink(string(programs.Plugin), filepath.Join(bin, "kubectl_complete-headroom")); err != nil {
		return err
	}
	fmt.Printf(welcome, s.cluster.Kubeconfig, bin)
	<-ctx.Done()
	fmt.Println("\nStopping the playground.")
	return nil
}
