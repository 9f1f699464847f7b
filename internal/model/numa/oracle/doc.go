// Package oracle holds the model in internal/model/numa to the kubelet's own managers. It has only tests, and it is the
// only package that may import those managers.
package oracle
