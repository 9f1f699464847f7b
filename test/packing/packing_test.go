package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestZonePackingServesMoreLargePodsThanTheStockScores(t *testing.T) {
	for _, policy := range []string{"single-numa-node", "best-effort"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			var served []float64
			for _, s := range []scoring{scorings[0], scorings[2]} {
				r, err := replay(t.Context(), generated(policy, 0.75, 3), s)
				if err != nil {
					t.Fatal(err)
				}
				served = append(served, r.servedPercent())
			}
			// The scheduler draws lots among equal nodes, so the bounds are wide.
			if served[0] > 90 || served[1] < 95 {
				t.Errorf("spreading serves %.0f%% and packing %.0f%%", served[0], served[1])
			}
		})
	}
}

func TestReadingATrace(t *testing.T) {
	for content, wantError := range map[string]string{
		"\ufeffcpu_milli,memory_mib,gpu\r\n1500,64,2\r\n\r\n1000,64,0\r\n": "",
		"cpu_milli,memory_mib\n1,1\n":                                      "has no column gpu",
		"cpu_milli,memory_mib,gpu\n1,1,many\n":                             `row 2: gpu is "many"`,
		"":                                                                 "no row with a GPU",
	} {
		path := filepath.Join(t.TempDir(), "nodes.csv")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		sizes, err := readSizes(path, "gpu")
		if wantError == "" && !slices.Equal(sizes, []size{{2, 2, 64}}) || wantError != "" && (err == nil || !strings.Contains(err.Error(), wantError)) {
			t.Errorf("%q gives %v and the error %v", content, sizes, err)
		}
	}
}
