// Command kubectl-headroom is the kubectl plugin: what is really free, and why is this stuck?
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The authentication providers that kubectl has.
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/cli"
)

func main() {
	// The libraries log what the server says, unescaped, and return whatever matters as an error too.
	klog.SetLogger(logr.Discard())

	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running a program of this name, which can thus be a link.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second interrupt ends a read from standard input.
	os.Exit(cli.Run(ctx, args, cli.Environment{Out: os.Stdout, ErrOut: os.Stderr, Now: time.Now}))
}
