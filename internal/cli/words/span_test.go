package words

import (
	"testing"
	"time"
)

func TestAMissingTimestampIsNoAge(t *testing.T) {
	now := time.Now()
	for _, missing := range []time.Time{{}, time.Unix(0, 0)} {
		if from, to := Span(missing, now), Span(now, missing); from != "an unknown time" || to != from {
			t.Errorf("%v gives %q and %q", missing, from, to)
		}
	}
}
