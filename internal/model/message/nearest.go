package message

import (
	"math"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// nearestListed finds the resource that a mistyped name most likely meant, or none if nothing is alike.
func nearestListed(name v1.ResourceName, nodes []fwk.NodeInfo) v1.ResourceName {
	listed := sets.New[string]()
	for _, node := range nodes {
		for other := range node.GetAllocatable().GetScalarResources() {
			listed.Insert(string(other))
		}
	}
	if nearest, typos := Nearest(string(name), sets.List(listed)); typos <= len(name)*2/3 {
		return v1.ResourceName(nearest)
	}
	return ""
}

// Nearest returns the first of the candidates that are most like a name, and how many letters differ, ignoring case.
func Nearest(name string, candidates []string) (nearest string, typos int) {
	typos = math.MaxInt
	for _, other := range candidates {
		if d := editDistance(strings.ToLower(name), strings.ToLower(other)); d < typos {
			nearest, typos = other, d
		}
	}
	return nearest, typos
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
