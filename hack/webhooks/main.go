// Command webhooks prints the guard's webhook configurations as a template for the Helm chart.
package main

import (
	"fmt"
	"log"
	"regexp"

	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/guard"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
)

const namespace = "{{ .Release.Namespace }}"

// listed is the guard's own namespace in a list that already has kube-system.
var listed = regexp.MustCompile(`(?m)^( *)- '` + regexp.QuoteMeta(namespace) + `'$`)

// described is where the rules for custom resources start.
var described = regexp.MustCompile(`(?s)name: ` + server.OperatorsHook + `\.guard\..*?\n  rules:\n`)

// usersKinds adds a rule for each kind that the chart's values describe.
const usersKinds = `${0}  {{- range .Values.kinds }}
  {{- if .resource }}
  - apiGroups: {{ list .group | toJson }}
    apiVersions: {{ toJson .versions }}
    operations: [CREATE, UPDATE]
    resources: {{ list .resource | toJson }}
  {{- end }}
  {{- end }}
`

func main() {
	mutating, validating := guard.Endpoint{Namespace: namespace, Kinds: kinds.Builtin()}.Configurations()
	mutating.Labels = map[string]string{"app.kubernetes.io/name": "headroom", "app.kubernetes.io/component": "guard"}
	// AKS would rewrite the namespace selectors, which already spare kube-system, and Helm's next upgrade would conflict.
	mutating.Annotations = map[string]string{"admissions.enforcer/disabled": "true"}
	validating.ObjectMeta = mutating.ObjectMeta

	fmt.Println("{{- /* Generated from internal/guard by hack/update-rendered-manifests.sh. DO NOT EDIT. */}}")
	fmt.Println("{{- if .Values.guard.enabled }}")
	for _, configuration := range []any{mutating, validating} {
		text, err := yaml.Marshal(configuration)
		if err != nil {
			log.Fatal(err)
		}
		text = described.ReplaceAll(text, []byte(usersKinds))
		fmt.Printf("---\n%s", listed.ReplaceAll(text, []byte("$1{{- if ne .Release.Namespace \"kube-system\" }}\n$0\n$1{{- end }}")))
	}
	fmt.Println("{{- end }}")
}
