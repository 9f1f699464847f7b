// Command build-cluster builds the embedded cluster's programs ahead of their use, and shows its progress.
//
// It uses only the standard library, so that it starts within seconds on a machine that has built nothing yet.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"headroom.internal/headroom/test/cluster/programs"
)

func main() {
	demo := flag.Bool("demo", false, "build only the programs that the demo starts")
	flag.Parse()
	wanted := slices.Clone(programs.All)
	if *demo {
		wanted = slices.DeleteFunc(wanted, func(p programs.Program) bool { return p == programs.Kubectl || p == programs.Plugin })
	}
	if err := build(wanted); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func build(wanted []programs.Program) (err error) {
	// Nobody should learn this at the end of a long build.
	if err := programs.CheckSandbox(); err != nil {
		return err
	}
	progress := &progress{out: os.Stderr, terminal: isTerminal(os.Stderr), cores: runtime.GOMAXPROCS(0), now: time.Now}
	go func() {
		for range time.Tick(time.Second) {
			progress.show()
		}
	}()
	defer func() { progress.end(err == nil) }()

	plan, err := makePlan(wanted, progress.downloading)
	if err != nil {
		return err
	}
	progress.begin(plan.total())
	if err := compile(wanted, plan, progress); err != nil {
		return err
	}
	// Even with nothing planned, a main package may have changed. Go finds that out.
	for _, batch := range programs.Batches(wanted) {
		progress.working("Linking", plan.linking(batch))
		if err := programs.Build(batch); err != nil {
			return err
		}
	}
	return nil
}

// compile fills Go's build cache for all programs with one command, so that no core waits for the end of one
// program before it starts on the next.
func compile(wanted []programs.Program, plan plan, progress *progress) error {
	if len(plan.compiles) == 0 {
		return nil
	}
	cmd, err := programs.Go("list", append([]string{"-export", "-v"}, programs.Packages(wanted)...)...)
	if err != nil {
		return err
	}
	cmd.Env = append(slices.Clone(lessGarbageCollection), cmd.Env...) // the user's own settings come later, and win
	started := 0
	return follow(cmd, func(line string) bool {
		if cost, planned := plan.compiles[line]; planned {
			started++
			progress.working(fmt.Sprintf("Compiling package %d of %d", started, len(plan.compiles)), cost)
		}
		return !strings.Contains(line, " ")
	})
}

// lessGarbageCollection lets each compiler fill this much memory before it collects any, which most never do.
// Unlike a compiler flag, it is no part of the build cache's keys.
var lessGarbageCollection = []string{"GOGC=off", "GOMEMLIMIT=640MiB"}

// follow runs a command and passes on each line of its standard error. If the command fails,
// the error quotes the lines that were not expected.
func follow(cmd *exec.Cmd, expected func(line string) bool) error {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var problems strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if !expected(lines.Text()) {
			fmt.Fprintln(&problems, lines.Text())
		}
	}
	_, _ = io.Copy(&problems, stderr) // what follows a line too long to scan
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("the build failed: %w\n%s", err, problems.String())
	}
	return nil
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
}
