package answer

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/rollout"
)

// Quotas is the answer of "quota".
type Quotas struct {
	Header `json:",inline"`
	// Namespace is empty for all of them.
	Namespace string      `json:"namespace,omitempty"`
	Quotas    List[Quota] `json:"quotas"`
	// Stuck are the pods that should have gone, or are on a lost node, and still count.
	Stuck List[StuckCharge] `json:"stuck"`
	// Leftovers do no work, and still count.
	Leftovers List[Leftover] `json:"leftovers"`
	// Blocked are the workloads that could not replace their pods with pods just like them.
	Blocked List[Blocked] `json:"blocked"`
	// Promises are given for all namespaces, to a user who may list all quotas.
	Promises []Promise `json:"promises,omitempty"`
	// LimitsOnly are the namespaces whose quotas bound a resource's limits and not its requests. Promises leave that out.
	LimitsOnly []string `json:"limitsOnly,omitempty"`
}

// Quota is one ResourceQuota.
type Quota struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Scopes    []string        `json:"scopes,omitempty"`
	Resources List[QuotaLine] `json:"resources"`
}

// QuotaLine is one resource of a quota.
type QuotaLine struct {
	Name string            `json:"name"`
	Hard resource.Quantity `json:"hard"`
	// Used and Headroom are null until the quota's controller has counted. Headroom is negative over the quota.
	Used     *resource.Quantity `json:"used"`
	Headroom *resource.Quantity `json:"headroom"`
	// Stuck is the part of Used that stuck pods hold.
	Stuck *resource.Quantity `json:"stuck,omitempty"`
}

// StuckCharge is what one stuck pod holds.
type StuckCharge struct {
	Namespace string                       `json:"namespace"`
	Pod       string                       `json:"pod"`
	Holds     map[string]resource.Quantity `json:"holds"`
	// ReleasedAt is when it stops counting, except under count/pods. The quota shows that at its next recount.
	// It is null for a pod that nobody has deleted yet.
	ReleasedAt *metav1.Time `json:"releasedAt"`
	// Release says the same in words.
	Release string `json:"release"`
}

// Blocked is a workload that quota keeps from rolling out.
type Blocked struct {
	Workload Ref      `json:"workload"`
	Forecast Forecast `json:"forecast"`
}

// Forecast is what quotas and LimitRanges make of a change.
type Forecast struct {
	// Outcome is Finishes, Stalls or Loses.
	Outcome rollout.Outcome `json:"outcome"`
	Summary string          `json:"summary"`
	// Lost is how many running pods are taken away and not replaced, at most.
	Lost int64 `json:"lost"`
	// Forbidden says why a new pod could not be created however much quota were free.
	Forbidden  []string    `json:"forbidden,omitempty"`
	Shortfalls []Shortfall `json:"shortfalls,omitempty"`
	// Causes puts both in words.
	Causes []string `json:"causes,omitempty"`
}

// Shortfall is one resource of one quota that is too small.
type Shortfall struct {
	Quota    string            `json:"quota"`
	Resource string            `json:"resource"`
	Hard     resource.Quantity `json:"hard"`
	Used     resource.Quantity `json:"used"`
	// Each is what one new pod takes.
	Each resource.Quantity `json:"each"`
	// Least is the smallest hard limit that would do.
	Least resource.Quantity `json:"least"`
}

// NewForecast copies what is promised of a forecast, so that the model stays free to change.
func NewForecast(f rollout.Forecast) Forecast {
	forecast := Forecast{Outcome: f.Outcome, Summary: f.Summary(), Lost: f.Lost, Forbidden: f.Obstacles, Causes: f.Causes()}
	for _, s := range f.Shortages {
		forecast.Shortfalls = append(forecast.Shortfalls,
			Shortfall{Quota: s.Quota, Resource: string(s.Resource), Hard: s.Hard, Used: s.Used, Each: s.Each, Least: s.Least})
	}
	return forecast
}
