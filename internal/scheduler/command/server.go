package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	buildversion "headroom.internal/headroom/internal/base/version"
)

const (
	oldestMinor, builtMinor = buildversion.OldestMinor, buildversion.Minor
	emulationFlag           = "emulated-version"

	versionInterval = 5 * time.Second
	// agreeingReadings keeps an upgrade of one API server among several from restarting us again and again.
	agreeingReadings = 4
)

// followServer makes the scheduler behave as the API server's release. One that is newer than its server
// waits for ever, and in silence, for kinds that the server does not have.
func followServer(command *cobra.Command, connection *rest.Config) error {
	connection = rest.CopyConfig(connection)
	connection.Timeout = versionInterval
	client, err := discovery.NewDiscoveryClientForConfig(connection)
	if err != nil {
		return err
	}
	ctx := command.Context()
	logger := klog.FromContext(ctx)
	var info *apiversion.Info
	if err := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		if info, err = client.ServerVersion(); err != nil {
			logger.Error(err, "Waiting for the API server")
		}
		return err == nil, nil
	}); err != nil {
		return err
	}
	minor, err := servedMinor(info)
	switch {
	case err != nil:
		return err
	case minor < oldestMinor:
		return fmt.Errorf("the API server is Kubernetes 1.%d, and Headroom needs 1.%d or later", minor, oldestMinor)
	case minor > builtMinor:
		klog.Warningf("The API server is Kubernetes 1.%d, and this Headroom knows the rules up to 1.%d; upgrade it", minor, builtMinor)
	}
	if command.Flags().Changed(emulationFlag) {
		return nil
	}
	go restartOnChange(ctx, client, min(minor, builtMinor))
	if minor >= builtMinor {
		return followPodGroups(command, client)
	}
	logger.Info("Emulating the API server's release", "version", fmt.Sprintf("1.%d", minor))
	return command.Flags().Set(emulationFlag, fmt.Sprintf("1.%d", minor))
}

// servedMinor is the release whose APIs the server offers. Vendors write "34+", or leave the fields empty.
func servedMinor(info *apiversion.Info) (int, error) {
	_, afterMajor, _ := strings.Cut(info.GitVersion, ".")
	text := cmp.Or(info.EmulationMinor, info.Minor, afterMajor)
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	minor, err := strconv.Atoi(digits)
	if err != nil {
		return 0, fmt.Errorf("cannot read the API server's version %q", info.GitVersion)
	}
	return minor, nil
}

// restartOnChange ends the process gracefully, since feature gates cannot change while it runs.
func restartOnChange(ctx context.Context, client discovery.ServerVersionInterface, emulated int) {
	differing := 0
	err := wait.PollUntilContextCancel(ctx, versionInterval, false, func(context.Context) (bool, error) {
		if info, err := client.ServerVersion(); err == nil {
			differing++
			if minor, err := servedMinor(info); err != nil || min(minor, builtMinor) == emulated {
				differing = 0
			}
		}
		return differing == agreeingReadings, nil
	})
	if err != nil {
		return
	}
	klog.FromContext(ctx).Info("The API server's release has changed; exiting to be restarted with it")
	self, err := os.FindProcess(os.Getpid())
	if err != nil || self.Signal(syscall.SIGTERM) != nil {
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}
