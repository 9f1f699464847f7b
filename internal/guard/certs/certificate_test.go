package certs

import (
	"testing"
	"time"

	"headroom.internal/headroom/internal/guard/guardtest"
)

func TestRenewalKeepsTheLastCertificateTrusted(t *testing.T) {
	const host = "127.0.0.1"
	first := guardtest.Must(keyPair{cert: []byte("damaged")}.renewed(host))
	second := guardtest.Must(first.renewed(host))
	third := guardtest.Must(second.renewed(host))
	now := time.Now()
	for name, holds := range map[string]bool{
		"a new pair is usable":            second.usable(host, now.Add(renewBefore)),
		"but not for another host":        !second.usable("example", now),
		"nor past its life":               !second.usable(host, now.Add(certificateLife)),
		"its bundle trusts the last one":  keyPair{first.cert, first.key, second.bundle}.usable(host, now),
		"and none from before that":       !keyPair{first.cert, first.key, third.bundle}.usable(host, now),
		"a key of another pair is no use": !keyPair{second.cert, first.key, second.bundle}.usable(host, now),
	} {
		if !holds {
			t.Errorf("not true: %s", name)
		}
	}
}
