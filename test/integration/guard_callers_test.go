package integration

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func TestGuardAnswersOnlyAtItsRegisteredPaths(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})

	// The Secret as releases without keyed paths left it.
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	e.Must(err)
	secret := &v1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.Guard},
		Data:       map[string][]byte{v1.TLSCertKey: cert, v1.TLSPrivateKeyKey: key, "ca.crt": cert},
	}
	e.Create(secret)
	stored := secret.DeepCopy()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	t.Cleanup(caller.CloseIdleConnections)
	answers := func(guard *cluster.Process, path string) bool {
		request, err := http.NewRequestWithContext(e.Ctx, http.MethodPost, guard.URL+path, bytes.NewReader([]byte(`{"request": {"uid": "1"}}`)))
		e.Must(err)
		response, err := caller.Do(request)
		e.Must(err)
		e.Must(response.Body.Close())
		return response.StatusCode == http.StatusOK
	}
	hooks := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.Guard}}
	registered := func() string {
		e.Get(hooks)
		u, err := url.Parse(*hooks.Webhooks[0].ClientConfig.URL)
		e.Must(err)
		return u.Path
	}

	options := cluster.GuardOptions{Admin: true, Args: []string{"-v=6"}}
	first := e.Guard(options)
	keyed := registered()
	second := e.Guard(options)
	if registered() != keyed {
		t.Fatal("a second replica changed the path")
	}
	for _, guard := range []*cluster.Process{first, second} {
		if !answers(guard, keyed) || answers(guard, "/workloads") || answers(guard, "/workloads/"+strings.Repeat("a", 26)) {
			t.Errorf("%s does not answer at its registered path alone", guard.URL)
		}
	}

	// Older manifests are applied again.
	e.Update(hooks, func() { hooks.Webhooks[0].ClientConfig.URL = new(second.URL + "/workloads") })
	e.Eventually("the same path to be put back", func() error {
		if now := registered(); now != keyed {
			return fmt.Errorf("it is %s", now)
		}
		return nil
	})
	if strings.Contains(first.Log()+second.Log(), path.Base(keyed)) {
		t.Error("the path was logged")
	}
	e.Get(secret)
	if diff := cmp.Diff(stored.Data, secret.Data); diff != "" {
		t.Errorf("the Secret was changed:\n%s", diff)
	}
}

func TestInstalledGuardCreatesPodsOnlyAsDryRuns(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	kubeconfig, err := e.Cluster.ServiceAccountKubeconfig(e.Ctx, metav1.NamespaceSystem, names.Guard, "")
	e.Must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	e.Must(err)
	guard, err := kubernetes.NewForConfig(config)
	e.Must(err)
	create := func(namespace string, options metav1.CreateOptions) error {
		pod := objects.Pod("", e.Spec())
		pod.GenerateName = "probe-"
		_, err := guard.CoreV1().Pods(namespace).Create(e.Ctx, pod, options)
		return err
	}
	for _, namespace := range []string{e.Namespace, metav1.NamespaceSystem} {
		e.Eventually("a pod in "+namespace+" to be refused", func() error {
			if err := create(namespace, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "only as a dry run") {
				return errors.Join(errors.New("the policy does not refuse it"), err)
			}
			return nil
		})
	}
	e.Must(create(e.Namespace, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
}
