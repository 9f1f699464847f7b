package plugins_test

import (
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"headroom.internal/headroom/test/embedded"
)

func TestAMissingKubeConfigIsAnError(t *testing.T) {
	if _, err := embedded.New(t.Context(), fake.NewClientset(), nil, "own", ""); err == nil || !strings.Contains(err.Error(), "WithKubeConfig") {
		t.Errorf("got %v", err)
	}
}

func TestPluginsThatAreOffWatchNothing(t *testing.T) {
	client := fake.NewClientset()
	// With no KubeConfig, it could not even start to watch node reports.
	if _, err := embedded.New(t.Context(), client, nil, "own",
		"{name: NodeAdmission, args: {mode: off}}, {name: RejectionBackoff, args: {mode: off}}, {name: QuotaHeadroom, args: {mode: off}}"); err != nil {
		t.Fatal(err)
	}
	for _, action := range client.Actions() {
		if list, ok := action.(clienttesting.ListAction); ok &&
			(action.GetResource().Resource == "resourcequotas" || list.GetListRestrictions().Fields.String() == "status.phase=Failed") {
			t.Errorf("it listed %v", action)
		}
	}
}
