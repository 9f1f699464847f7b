package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"headroom.internal/headroom/test/cluster/programs"
)

// What work costs on one core, fitted to a cold build. Only the first estimate depends on the speed of that
// machine; later ones depend on the ratios. Dependencies count because the compiler reads their types, and
// instantiates their generic code.
const (
	perPackage    = 50 * time.Millisecond
	perKilobyte   = 2400 * time.Microsecond
	perDependency = 700 * time.Microsecond
	// perLinked is paid for each package in a program.
	perLinked = 3 * time.Millisecond
)

// A plan has the cost of each package that is not in Go's build cache, and of each program that must be linked.
type plan struct {
	compiles map[string]time.Duration
	links    map[programs.Program]time.Duration
}

const listFormat = "{{.ImportPath}}\t{{.Name}}\t{{.Stale}}\t{{.Dir}}\t{{join .GoFiles \" \"}}\t{{join .Deps \" \"}}"

// makePlan compiles nothing, but downloads the modules that are missing.
func makePlan(wanted []programs.Program, downloading func()) (plan, error) {
	cmd, err := programs.Go("list", append([]string{"-deps", "-f", listFormat}, programs.Packages(wanted)...)...)
	if err != nil {
		return plan{}, err
	}
	var listing strings.Builder
	cmd.Stdout = &listing
	err = follow(cmd, func(line string) bool {
		download := strings.HasPrefix(line, "go: downloading ")
		if download {
			downloading()
		}
		return download
	})
	if err != nil {
		return plan{}, err
	}
	return readPlan(listing.String(), wanted)
}

// readPlan relies on go list naming a package after its dependencies.
func readPlan(listing string, wanted []programs.Program) (plan, error) {
	p := plan{compiles: map[string]time.Duration{}, links: map[programs.Program]time.Duration{}}
	for line := range strings.Lines(listing) {
		fields := strings.Split(line, "\t")
		if len(fields) != 6 {
			return plan{}, fmt.Errorf("go list printed %q", line)
		}
		path, name, stale, dir := fields[0], fields[1], fields[2] == "true", fields[3]
		files, dependencies := strings.Fields(fields[4]), strings.Fields(fields[5])

		// Go calls a program stale unless it is in GOBIN, which says nothing of ours.
		if name == "main" {
			program := wanted[slices.Index(programs.Packages(wanted), path)]
			if !exists(program) || slices.ContainsFunc(dependencies, func(d string) bool { return p.compiles[d] > 0 }) {
				p.links[program] = time.Duration(len(dependencies)) * perLinked
			}
		} else if stale {
			p.compiles[path] = perPackage + time.Duration(size(dir, files)/1000)*perKilobyte + time.Duration(len(dependencies))*perDependency
		}
	}
	return p, nil
}

func exists(program programs.Program) bool {
	file, err := program.File()
	if err == nil {
		_, err = os.Stat(file)
	}
	return err == nil
}

func size(dir string, files []string) (bytes int64) {
	for _, file := range files {
		if info, err := os.Stat(filepath.Join(dir, file)); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func (p plan) linking(batch []programs.Program) (cost time.Duration) {
	for _, program := range batch {
		cost += p.links[program]
	}
	return cost
}

func (p plan) total() time.Duration {
	cost := p.linking(programs.All)
	for _, compile := range p.compiles {
		cost += compile
	}
	return cost
}
