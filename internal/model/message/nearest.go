package message

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// nearestListed finds the resource that a mistyped name most likely meant, or none if nothing is alike.
func nearestListed(name v1.ResourceName, nodes []fwk.NodeInfo) v1.ResourceName {
	listed := sets.New[v1.ResourceName]()
	for _, node := range nodes {
		for other := range node.GetAllocatable().GetScalarResources() {
			listed.Insert(other)
		}
	}
	var nearest v1.ResourceName
	least := len(name)*2/3 + 1
	for _, other := range sets.List(listed) {
		if d := editDistance(strings.ToLower(string(name)), strings.ToLower(string(other))); d < least {
			nearest, least = other, d
		}
	}
	return nearest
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
