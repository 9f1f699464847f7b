package machine

import (
	"fmt"
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// HugePagePool is the hugepages of one size in one zone, in bytes.
type HugePagePool struct {
	Zone        int32
	Resource    v1.ResourceName
	Total, Used int64
}

// HugePages reads every pool as it is now, in order of zone and size.
func (h Host) HugePages(layout *Layout) ([]HugePagePool, error) {
	var pools []HugePagePool
	for _, zone := range layout.Zones {
		for _, kib := range layout.pageSizes[zone.ID] {
			dir := fmt.Sprintf("%s/hugepages/hugepages-%dkB", zoneDir(zone.ID), kib)
			pages, err := h.number(dir, "nr_hugepages")
			free := pages
			if err == nil && pages > 0 {
				free, err = h.number(dir, "free_hugepages")
			}
			if err != nil {
				return nil, err
			}
			size := int64(kib) << 10
			if size == 0 || pages < 0 || free < 0 || int64(pages) > math.MaxInt64/size {
				return nil, fmt.Errorf("%s: %d pages with %d free are not a possible pool", dir, pages, free)
			}
			pools = append(pools, HugePagePool{
				Zone:     zone.ID,
				Resource: v1.ResourceName(v1.ResourceHugePagesPrefix + resource.NewQuantity(size, resource.BinarySI).String()),
				Total:    int64(pages) * size,
				Used:     int64(max(pages-free, 0)) * size,
			})
		}
	}
	return pools, nil
}
