package cli

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"headroom.internal/headroom/internal/cli/snapshot"
)

// access is kubectl's way to a cluster or, once a snapshot is open, the same way to that.
type access struct {
	*genericclioptions.ConfigFlags
	snapshotPath string

	// The rest is nil until a snapshot is open.
	snapshot  *snapshot.File
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
}

func (a *access) openSnapshot() error {
	file, err := snapshot.Read(a.snapshotPath)
	if err != nil {
		return err
	}
	if a.config, err = file.Config(); err != nil {
		return fmt.Errorf("%s is damaged: %w", a.snapshotPath, err)
	}
	client, err := discovery.NewDiscoveryClientForConfig(a.config)
	if err != nil {
		return err
	}
	a.snapshot, a.discovery = file, memory.NewMemCacheClient(client)
	return nil
}

func (a *access) ToRESTConfig() (*rest.Config, error) {
	if a.snapshot == nil {
		return a.ConfigFlags.ToRESTConfig()
	}
	return rest.CopyConfig(a.config), nil
}

func (a *access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	if a.snapshot == nil {
		return a.ConfigFlags.ToDiscoveryClient()
	}
	return a.discovery, nil
}

func (a *access) ToRESTMapper() (meta.RESTMapper, error) {
	if a.snapshot == nil {
		return a.ConfigFlags.ToRESTMapper()
	}
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(a.discovery), a.discovery, nil), nil
}

func (a *access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	if a.snapshot == nil {
		return a.ConfigFlags.ToRawKubeConfigLoader()
	}
	const name = "snapshot"
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, Namespace: a.snapshot.Namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.config.Host}},
	}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: *a.Namespace}})
}
