// Package oracle holds the model in internal/model/numa to the kubelet's own managers. It has only tests, and it is the
// only package that may import those managers.
//
//   - Decisions: random machines of 1 to 8 zones get random settings, arrivals, container starts, departures and changes
//     of device health. The model is rebuilt from facts for each pod. Verdict, reason, CPUs and memory blocks must agree,
//     and the kubelet's pick of devices must be one that the model allows. A machine is given up once the kubelet's own
//     books are wrong in one of the two ways that package numa describes.
//   - Large machines: the same on 34 zones of which up to 4 have CPUs, on 9 with Static memory, and under the policy none
//     on up to 32 that all have CPUs. On the last kind only the verdict and the reason must agree.
//   - Orders: up to three pods in flight, a departure and a new pod are replayed on a fresh kubelet in every order. No
//     order may reject a pod because of one that the model admitted, and the model may wait only if some order does.
//   - Requests for alignment: a best-effort node must give a pod that asks for a strict policy that policy's verdict.
//   - Mutations: the oracle is built against a copy of the model with one rule broken, and must object.
//
// A disagreement prints the facts, the pod, and the -seed and -only flags that replay it.
package oracle
