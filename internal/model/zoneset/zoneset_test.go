package zoneset

import (
	"slices"
	"testing"
)

func TestSetsComeInTheKubeletsOrder(t *testing.T) {
	if got, want := All(3), []Set{0b001, 0b010, 0b100, 0b011, 0b101, 0b110, 0b111}; !slices.Equal(got, want) {
		t.Errorf("All(3) = %b, want %b", got, want)
	}
	if got, want := OfWidth(3, 2), []Set{0b011, 0b101, 0b110}; !slices.Equal(got, want) {
		t.Errorf("OfWidth(3, 2) = %b, want %b", got, want)
	}
	if got := len(All(MaxZones)); got != 255 {
		t.Errorf("there are %d sets of 8 zones, want 255", got)
	}
}

func TestIDs(t *testing.T) {
	if got := IDs(0b101, []int{0, 2, 5}); got != 1<<0|1<<5 {
		t.Errorf("IDs = %b, want zones 0 and 5", got)
	}
}

func TestDrainTakesFromTheLowestZoneFirst(t *testing.T) {
	a := Amounts[int64]{3, 9, 4}
	if lacked := a.Drain(0b101, 5); lacked != 0 || a != (Amounts[int64]{0, 9, 2}) {
		t.Errorf("left %v and lacked %d", a, lacked)
	}
	if lacked := a.Drain(0b101, 5); lacked != 3 || a.Total() != 9 {
		t.Errorf("left %v and lacked %d", a, lacked)
	}
}
