package render

import (
	"maps"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
)

// Quotas prints each quota, then the stuck pods and the workloads that could not roll out.
func (p *Page) Quotas(a answer.Quotas) {
	switch {
	case len(a.Quotas) > 0:
	case a.Namespace == "":
		p.line(span{"Found no ResourceQuota in any namespace.", plain})
		return
	default:
		p.line(span{"Found no ResourceQuota in " + a.Namespace + ".", plain})
		return
	}
	p.quotaTable(a)
	p.promises(a.Promises)
	if len(a.LimitsOnly) > 0 {
		if len(a.Promises) == 0 {
			p.gap()
		}
		p.prose(span{"Not set beside the nodes: ", yellow}, "what the quotas of "+p.names(a.LimitsOnly)+" bound only under limits.*, since nodes are filled by requests.")
	}

	if len(a.Stuck) > 0 {
		p.gap()
		p.line(span{"Held by stuck pods:", bold})
	}
	for _, stuck := range a.Stuck {
		var holds []string
		for _, name := range slices.Sorted(maps.Keys(stuck.Holds)) {
			holds = append(holds, p.amount(name, new(stuck.Holds[name]))+" "+name)
		}
		pod := answer.Ref{Kind: "Pod", Namespace: stuck.Namespace, Name: stuck.Pod}
		p.prose(span{"  - ", plain}, title(pod)+" holds "+strings.Join(holds, ", ")+". "+stuck.Release)
	}
	p.leftovers(a.Leftovers)

	p.gap()
	switch {
	case len(a.Blocked) > 0:
		p.line(span{"Could not roll out now, even with unchanged resources:", bold})
	case len(a.Missing) > 0:
		p.line(span{"As far as you can see, none of these quotas keeps a workload from rolling out now.", plain})
	default:
		p.line(span{"None of these quotas keeps a workload from rolling out now.", green})
	}
	for _, blocked := range a.Blocked {
		summary := blocked.Forecast.Summary
		if a.Namespace == "" {
			summary = "In " + blocked.Workload.Namespace + ", " + summary
		}
		p.prose(span{"  - ", red}, summary)
		for _, cause := range blocked.Forecast.Causes {
			p.prose(span{"      ", plain}, cause)
		}
	}
}

func (p *Page) quotaTable(a answer.Quotas) {
	rows := []row{cells("NAMESPACE", "QUOTA", "RESOURCE", "HARD", "USED", "HEADROOM", "USE", "", "").in(bold)}
	for _, quota := range a.Quotas {
		for i, line := range quota.Resources {
			r := cells("", "", line.Name, p.amount(line.Name, &line.Hard), p.amount(line.Name, line.Used), p.amount(line.Name, line.Headroom))
			r = append(r, bar(line.Used, &line.Hard), span{}, span{})
			if line.Stuck != nil {
				rows[0][7].text, r[7] = "STUCK", span{p.amount(line.Name, line.Stuck), yellow}
			}
			if i == 0 {
				r[0].text, r[1].text = quota.Namespace, quota.Name
			}
			if i == 0 && len(quota.Scopes) > 0 {
				rows[0][8].text, r[8].text = "SCOPES", strings.Join(quota.Scopes, ", ")
			}
			rows = append(rows, r)
		}
	}
	p.table("", rows)
}

// leftovers prints what holds quota and does no work.
func (p *Page) leftovers(all []answer.Leftover) {
	if len(all) > 0 {
		p.gap()
		p.line(span{"Held by what is not running:", bold})
	}
	for _, leftover := range all {
		p.prose(span{"  - ", plain}, "In "+leftover.Namespace+", "+leftover.Summary)
	}
}
