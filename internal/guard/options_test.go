package guard

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func parse(args ...string) (o Options, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	return o, o.Validate()
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, arg := range []string{
		"--mode=off", "--namespace=", "--url=http://host", "--url=https://host/path", "--url=127.0.0.1:9443",
		"--scheduler-lease=lease", "--scheduler-name=Upper", "--tls-cert-file=f", "--tls-ca-file=f",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, err := parse(arg); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}
