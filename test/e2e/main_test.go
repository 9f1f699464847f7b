package e2e

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const pause = "registry.k8s.io/pause:3.10"

var (
	installedIn    = flag.String("installed-in", "", "The kubeconfig of a cluster that has Headroom. By default, an embedded cluster is started.")
	image          = flag.String("image", pause, "The image of the test pods. Any but the default must have /bin/sh and sleep.")
	restartKubelet = flag.String("restart-kubelet", "", "A program that restarts the kubelet of the node that is its argument.")
)

var (
	api      client.Client
	warnings warningLog
)

func TestMain(m *testing.M) {
	// The tests only wait, so the number of cores is no reason to run fewer at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	flag.Parse()
	var code int
	test := func(kubeconfig string) (err error) {
		code, err = run(m, kubeconfig)
		return err
	}
	var err error
	if *installedIn == "" {
		err = inEmbeddedCluster(test)
	} else {
		err = test(*installedIn)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M, kubeconfig string) (int, error) {
	// These rules know one file, and never fall back to the default kubeconfig or to a pod's account.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return 0, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return 0, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	fmt.Println("testing the cluster at", config.Host)
	config.QPS, config.WarningHandler = -1, &warnings
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return 0, err
	}
	if api, err = client.New(config, client.Options{Log: klog.Background()}); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// warningLog keeps what the API server has warned of.
type warningLog struct {
	mu   sync.Mutex
	text string
}

func (w *warningLog) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text += text + "\n"
}

func (w *warningLog) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text
}
