package agent

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/relay"
)

// RelayOptions are the relay's flags.
type RelayOptions struct {
	HostPaths
	Socket string
}

// AddFlags binds the options to flags, and sets their defaults.
func (o *RelayOptions) AddFlags(flags *pflag.FlagSet) {
	o.addFlags(flags)
	flags.StringVar(&o.Socket, "socket", "", "Where to listen. Whoever can enter its folder can connect. Required.")
}

// RunRelay serves an agent until ctx ends.
func RunRelay(ctx context.Context, o RelayOptions) error {
	if o.Socket == "" {
		return errors.New("--socket is required")
	}
	if err := o.validate(); err != nil {
		return err
	}
	settings := func() (*kubelet.Config, error) { return kubelet.LaunchConfig(os.DirFS(o.HostRoot), "") }
	return relay.Server{Dir: o.local(), Settings: settings}.Serve(ctx, o.Socket)
}
