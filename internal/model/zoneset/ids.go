package zoneset

import "math/bits"

// List turns a bit for each zone ID into the IDs, in ascending order.
func List(mask uint64) (ids []int) {
	for ; mask != 0; mask &= mask - 1 {
		ids = append(ids, bits.TrailingZeros64(mask))
	}
	return ids
}
