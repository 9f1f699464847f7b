package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const unknown = "unknown"

// amount is short enough to compare at a glance: cores for cpu, and binary units for bytes.
// What does not come out even is cut to a tenth and marked, unless the page is wide.
func (p *Page) amount(name string, quantity *resource.Quantity) string {
	switch {
	case quantity == nil:
		return unknown
	case math.Abs(quantity.AsApproximateFloat64()) >= 1<<53:
		return quantity.String() // The arithmetic below would overflow, or lose digits.
	case strings.HasSuffix(name, "cpu") && !strings.Contains(name, "/") && math.Abs(quantity.AsApproximateFloat64()) >= 1:
		return strconv.FormatFloat(float64(quantity.MilliValue())/1000, 'f', -1, 64)
	case !isBytes(name):
		if whole, ok := quantity.AsInt64(); ok {
			return strconv.FormatInt(whole, 10)
		}
		return quantity.String()
	case p.wide:
		return quantity.String()
	}
	value, unit := quantity.AsApproximateFloat64(), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if math.Abs(value) >= 1024 {
			value, unit = value/1024, larger
		}
	}
	if value*4 == math.Trunc(value*4) {
		return strconv.FormatFloat(value, 'f', -1, 64) + unit
	}
	return fmt.Sprintf("~%.1f%s", math.Trunc(value*10)/10, unit)
}

// isBytes knows the names of node resources and of quota keys.
func isBytes(name string) bool {
	if strings.Contains(name, "/") {
		return strings.HasSuffix(name, "/requests.storage")
	}
	return strings.HasSuffix(name, "memory") || strings.HasSuffix(name, "storage") || strings.Contains(name, "hugepages-")
}

const barWidth = 10

// bar shows the share of total that is used. It is empty only when nothing is used, and full only when nothing is left.
func bar(used, total *resource.Quantity) span {
	if used == nil || total == nil || total.IsZero() && used.IsZero() {
		return span{}
	}
	if total.IsZero() {
		return span{strings.Repeat("█", barWidth) + " over", red}
	}
	share := used.AsApproximateFloat64() / total.AsApproximateFloat64()
	filled, percent := int(math.Round(share*barWidth)), math.Round(share*100)
	if used.Sign() > 0 {
		filled, percent = max(filled, 1), max(percent, 1)
	}
	if used.Cmp(*total) < 0 {
		filled, percent = min(filled, barWidth-1), min(percent, 99)
	}
	filled = max(0, min(filled, barWidth))
	colour := green
	switch {
	case percent >= 100:
		colour = red
	case percent >= 80:
		colour = yellow
	}
	return span{fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), percent), colour}
}
