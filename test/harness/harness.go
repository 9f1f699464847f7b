package harness

import (
	"context"
	"errors"
	"sync"
	"testing"

	"headroom.internal/headroom/test/cluster"
)

// starting lets one control plane start at a time. Together they would be no faster, and would starve running tests.
var starting sync.Mutex

func start(options cluster.Options) (*cluster.Cluster, error) {
	starting.Lock()
	defer starting.Unlock()
	return cluster.Start(context.Background(), options)
}

// Own starts a cluster, with no scheduler, that ends with the test. It costs several seconds of CPU,
// so join a Shared one unless the test must stop or reconfigure something that all tests use.
func Own(t testing.TB, options cluster.Options) *Env {
	t.Helper()
	c, err := start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return newEnv(t, c, false)
}

// A Shared cluster starts when the first test joins it, and lasts until CloseShared.
type Shared struct {
	Options cluster.Options
	// Setup starts what the tests share, such as schedulers.
	Setup func(context.Context, *cluster.Cluster) error

	once    sync.Once
	cluster *cluster.Cluster
	err     error
}

var shared struct {
	sync.Mutex
	clusters []*cluster.Cluster
}

// Join gives the test a namespace in the cluster. Its pods and nodes are removed when the test ends.
func (s *Shared) Join(t testing.TB) *Env {
	t.Helper()
	s.once.Do(func() {
		if s.cluster, s.err = start(s.Options); s.err != nil {
			return
		}
		shared.Lock()
		shared.clusters = append(shared.clusters, s.cluster)
		shared.Unlock()
		if s.Setup != nil {
			s.err = s.Setup(context.Background(), s.cluster)
		}
	})
	if s.err != nil {
		t.Fatalf("starting the shared cluster: %v", s.err)
	}
	return newEnv(t, s.cluster, true)
}

// CloseShared ends every shared cluster. TestMain calls it last.
func CloseShared() error {
	shared.Lock()
	defer shared.Unlock()
	var errs []error
	for _, c := range shared.clusters {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}
