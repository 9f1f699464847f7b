package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
)

// A size is what a machine has or a pod asks for.
type size struct{ cpus, gpus, memoryMiB int }

// A trace is machines, and the pods that come to them.
type trace struct {
	name     string
	policy   string
	machines []size
	// pods gives the arrivals of one run.
	pods func(*rand.Rand) []size
	runs int
	// load is the share of the GPUs that may be in use. Random pods leave to keep it, and only pods that arrive after
	// the first departure are counted. It is zero if no pod leaves.
	load float64
	// large is the fewest GPUs of a large pod.
	large int
}

func gpusOf(sizes []size) (gpus int) {
	for _, s := range sizes {
		gpus += s.gpus
	}
	return gpus
}

// generated has pods of 1, 2 and 4 GPUs come and go on eight machines.
func generated(policy string, load float64, runs int) trace {
	return trace{
		name: fmt.Sprintf("%s, %.0f%% full", policy, 100*load), policy: policy, runs: runs, load: load, large: 4,
		machines: slices.Repeat([]size{{cpus: 16, gpus: 8, memoryMiB: 32 << 10}}, 8),
		pods: func(random *rand.Rand) []size {
			pods := make([]size, 160)
			for i := range pods {
				gpus := []int{1, 1, 2, 4}[random.IntN(4)]
				pods[i] = size{cpus: gpus, gpus: gpus, memoryMiB: gpus << 10}
			}
			return pods
		},
	}
}

// readTrace takes the pods in a random order until they have asked for every GPU. None leaves.
func readTrace(dir string, runs int) (trace, error) {
	machines, err := readSizes(filepath.Join(dir, "nodes.csv"), "gpu")
	if err != nil {
		return trace{}, err
	}
	all, err := readSizes(filepath.Join(dir, "pods.csv"), "num_gpu")
	return trace{
		name: filepath.Base(dir), policy: "restricted", machines: machines, runs: runs, large: 2,
		pods: func(random *rand.Rand) []size {
			pods, left := slices.Clone(all), gpusOf(machines)
			random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
			for i, pod := range pods {
				if left -= pod.gpus; left < 0 {
					return pods[:i]
				}
			}
			return pods
		},
	}, err
}

// readSizes leaves out the rows without GPUs, and rounds up to whole CPUs.
func readSizes(path, gpuColumn string) ([]size, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(unicode.UTF8BOM.NewDecoder().Reader(file)).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var sizes []size
	for line := 1; line < len(rows); line++ {
		var amounts [3]int
		for i, column := range []struct {
			name string
			most int
		}{{"cpu_milli", 1024_000}, {gpuColumn, 1024}, {"memory_mib", math.MaxInt32}} {
			at := slices.Index(rows[0], column.name)
			if at < 0 {
				return nil, fmt.Errorf("%s has no column %s", path, column.name)
			}
			if amounts[i], err = strconv.Atoi(rows[line][at]); err != nil || amounts[i] < 0 || amounts[i] > column.most {
				return nil, fmt.Errorf("%s, row %d: %s is %.20q, and must be from 0 to %d", path, line+1, column.name, rows[line][at], column.most)
			}
		}
		if amounts[1] > 0 {
			sizes = append(sizes, size{cpus: (amounts[0] + 999) / 1000, gpus: amounts[1], memoryMiB: amounts[2]})
		}
	}
	if len(sizes) == 0 {
		return nil, fmt.Errorf("%s has no row with a GPU", path)
	}
	return sizes, nil
}
