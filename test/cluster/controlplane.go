package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster/programs"
)

var controllers = []string{
	"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob", "disruption",
	"resourcequota", "namespace", "serviceaccount", "garbagecollector", "podgc", "clusterrole-aggregation",
	"nodelifecycle", "taint-eviction-controller",
	"persistentvolume-binder", "pv-protection", "pvc-protection", "ephemeral-volume", "resource-claim-controller",
}

func (c *Cluster) startControlPlane(ctx context.Context) (err error) {
	if err := c.makeCredentials(); err != nil {
		return err
	}
	port, err := c.FreePort()
	if err != nil {
		return err
	}
	if err := c.connect(loopbackURL("https", port)); err != nil {
		return err
	}

	etcd, peers := c.etcdURL(), "unix://peer:0"
	c.Etcd, err = c.startProgram(ctx, programs.Etcd, Command{Name: "etcd", dir: filepath.Join(c.Dir, "etcd"), Args: []string{
		"--data-dir=data", "--unsafe-no-fsync", "--log-level=warn", "--election-timeout=500",
		"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}})
	if err != nil {
		return err
	}

	// Pods get no token volumes, which would slow every kubelet.
	disabled := "ServiceAccount"
	if c.options.NoControllers {
		disabled += ",TaintNodesByCondition" // nothing would lift the taint
	}
	c.APIServer, err = c.startProgram(ctx, programs.APIServer, Command{URL: c.Config.Host, Ready: c.apiServerReady, Args: append([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + loopback, "--advertise-address=" + loopback, fmt.Sprint("--secure-port=", port),
		"--tls-cert-file=" + c.credentials.certFile, "--tls-private-key-file=" + c.credentials.keyFile,
		"--token-auth-file=" + c.credentials.tokenFile, "--authorization-mode=Node,RBAC",
		"--service-account-key-file=" + c.credentials.signingKeyFile,
		"--service-account-signing-key-file=" + c.credentials.signingKeyFile,
		"--service-account-issuer=headroom-cluster",
		"--service-cluster-ip-range=127.96.0.0/16", "--endpoint-reconciler-type=none",
		"--allow-privileged", "--disable-admission-plugins=" + disabled,
		"--default-unreachable-toleration-seconds=1", "--enable-priority-and-fairness=false",
		emulation(c.options.EmulatedVersion),
	}, c.options.APIServerArgs...)})
	if err != nil {
		return err
	}
	go c.rejections.watch(c.background, c.Client)
	if c.options.NoControllers {
		return nil
	}
	return c.startControllers(ctx)
}

// etcdURL is a socket, because on a port etcd would be open to every user of the machine.
func (c *Cluster) etcdURL() string { return "unix://" + filepath.Join(c.Dir, "etcd", "client") }

func (c *Cluster) startControllers(ctx context.Context) (err error) {
	args := []string{
		"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=" + strings.Join(controllers, ","), "--kube-api-qps=100", "--kube-api-burst=200",
		"--flex-volume-plugin-dir=" + filepath.Join(c.Dir, "flexvolume"),
		// Evict from every lost node at once, however large a share of the cluster they are.
		"--node-monitor-period=1s", "--node-eviction-rate=100", "--unhealthy-zone-threshold=2",
		emulation(c.options.EmulatedVersion),
	}
	if lost := c.options.LostNodeAfter; lost > 0 {
		args = append(args, fmt.Sprint("--node-monitor-grace-period=", lost))
	}
	c.Controllers, err = c.startProgram(ctx, programs.ControllerManager, Command{
		Args: append(args, c.options.ControllerArgs...),
		Ready: func(ctx context.Context) error {
			_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err
		},
	})
	return err
}

// RestartAPIServer kills the API server and starts it on the same port and data, emulating the given
// release, or none if that is empty.
func (c *Cluster) RestartAPIServer(ctx context.Context, emulatedVersion string) error {
	c.APIServer.Kill()
	for i, arg := range c.APIServer.Args {
		if strings.HasPrefix(arg, emulationFlag) {
			c.APIServer.Args[i] = emulation(emulatedVersion)
		}
	}
	return c.APIServer.Start(ctx)
}

const emulationFlag = "--emulated-version="

func emulation(release string) string { return emulationFlag + release }

func (c *Cluster) apiServerReady(ctx context.Context) error {
	if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, "kube-node-lease"} {
		if _, err := c.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) connect(server string) (err error) {
	c.Config = &rest.Config{
		Host: server, BearerToken: c.credentials.adminToken, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.credentials.cert},
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Kubeconfig, err = c.writeKubeconfig(c.credentials.adminToken); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	// Each port is reserved for our own child, and a guard's certificate is of its own making.
	if c.prober, err = rest.HTTPClientFor(&rest.Config{BearerToken: c.credentials.adminToken, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}); err != nil {
		return err
	}
	c.Objects, err = client.NewWithWatch(c.Config, client.Options{Log: klog.Background()})
	return err
}
