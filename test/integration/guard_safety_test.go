package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// TestGuardIsSafeToInstall has no scheduler, so a working guard refuses a controller's pod that is too big for its node.
func TestGuardIsSafeToInstall(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})
	e.BareNode("edge", "cpu=1")
	owned := func(name, namespace string) *v1.Pod {
		pod := objects.Pod(name, pinnedTo("edge", objects.Burstable("cpu=2")))
		pod.Namespace = namespace
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}
		return pod
	}
	works := func() { awaitGuard(e, "^refused: .*headroom is not running", dryRunCreate(owned("probe", ""))) }

	db, quota := objects.StatefulSet("db", 1, objects.Spec(objects.Guaranteed("cpu=1"))), objects.Quota("team", "limits.cpu=2")
	tenant := e.Join(t)
	tenant.Create(db, quota)
	pod := objects.Pod("db-0", db.Spec.Template.Spec)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(db, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	tenant.Create(pod)
	pod.Status.Phase = v1.PodRunning
	quota.Status = v1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: objects.Resources("limits.cpu=1")}
	e.Must(errors.Join(e.Cluster.Objects.Status().Update(e.Ctx, pod), e.Cluster.Objects.Status().Update(e.Ctx, quota)))
	cpus := 4
	grow := func(options ...client.UpdateOption) func(*harness.Env) error {
		return func(e *harness.Env) error {
			cpus++
			return e.TryUpdate(db, func() { db.Spec.Template.Spec = objects.Spec(objects.Guaranteed(fmt.Sprint("cpu=", cpus))) }, options...)
		}
	}
	everyWriteSucceeds := func(state string) {
		t.Helper()
		var writes errgroup.Group
		writes.Go(func() error { return e.TryCreate(owned(state, "")) })
		writes.Go(func() error { return tenant.TryCreate(objects.Job(state, 9, objects.Spec())) })
		if err := errors.Join(grow()(tenant), writes.Wait()); err != nil {
			t.Fatalf("with the guard %s: %v", state, err)
		}
	}

	guard := e.Guard(cluster.GuardOptions{})
	works()
	awaitGuard(tenant, "will be refused", grow(client.DryRunAll))

	// What it must never see.
	e.Create(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "exempt", Labels: map[string]string{names.GuardLabel: "off"}}})
	calls := func() float64 {
		return e.Metric(e.Cluster.APIServer, "apiserver_admission_webhook_request_total", nil)
	}
	before := calls()
	mirror := owned("mirror", "")
	mirror.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "hash"}
	e.Create(owned("system", metav1.NamespaceSystem), owned("exempt", "exempt"), mirror, objects.Pod("ordinary", objects.Spec()))
	tenant.Update(db, func() { db.Labels["unrelated"] = "change" })
	if after := calls(); before == 0 || after != before {
		t.Errorf("the API server's calls to the guard went from %v to %v", before, after)
	}

	guard.Pause()
	everyWriteSucceeds("hung")
	guard.Kill()
	everyWriteSucceeds("killed")

	// A certificate is valid from an hour before it is made.
	cert, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: "127.0.0.1", MaxAge: time.Minute})
	e.Must(err)
	certFile, err := e.Cluster.WriteFile("tls.crt", cert)
	e.Must(err)
	keyFile, err := e.Cluster.WriteFile("tls.key", key)
	e.Must(err)
	own := guard.Args
	guard.Ready = nil
	guard.Args = append(slices.Clone(own), "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--tls-ca-file="+certFile)
	e.Must(guard.Start(e.Ctx))
	e.Eventually("the API server to find the certificate expired", func() error {
		if said := guardSays(e, dryRunCreate(owned("probe", ""))); !strings.Contains(e.Cluster.APIServer.Log(), "certificate has expired") {
			return errors.New(said)
		}
		return nil
	})
	everyWriteSucceeds("expired")

	// A mounted certificate is taken up when it is replaced.
	newCert, newKey, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	e.Must(errors.Join(err, os.WriteFile(keyFile, newKey, 0o600), os.WriteFile(certFile, newCert, 0o600)))
	works()

	// One of its own is renewed, and then left alone by a successor.
	guard.Kill()
	guard.Args = own
	secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.Guard}}
	e.Update(secret, func() { secret.Data = map[string][]byte{v1.TLSCertKey: cert, v1.TLSPrivateKeyKey: key, "ca.crt": cert} })
	e.Must(guard.Start(e.Ctx))
	works()
	e.Get(secret)
	renewed := secret.DeepCopy()
	e.Must(guard.Restart(e.Ctx))
	works()
	if e.Get(secret); bytes.Equal(secret.Data[v1.TLSCertKey], cert) || secret.ResourceVersion != renewed.ResourceVersion {
		t.Error("the Secret was not renewed exactly once")
	}

	// Without --url it only fills in the caBundle of what is installed.
	guard.Kill()
	hooks := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.Guard}}
	e.Get(hooks)
	installed := hooks.DeepCopy()
	guard.Args = append(slices.Clone(own), "--url=", "--listen-address=127.0.0.1:0")
	e.Must(guard.Start(e.Ctx))
	e.Eventually("the caBundle for the Service's name", func() error {
		e.Get(secret)
		e.Get(hooks)
		for i := range installed.Webhooks {
			installed.Webhooks[i].ClientConfig.CABundle = secret.Data["ca.crt"]
		}
		if secret.ResourceVersion == renewed.ResourceVersion {
			return errors.New("the certificate is still for the URL")
		}
		if diff := cmp.Diff(installed.Webhooks, hooks.Webhooks); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}
