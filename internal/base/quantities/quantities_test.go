package quantities

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

type document struct {
	Text   string
	Amount resource.Quantity
}

func TestOnlyQuantitiesAreRefused(t *testing.T) {
	for data, passes := range map[string]bool{
		`{"text":"1e-999999999","amount":"2e3"}`:  true,
		`{"text":"\u00e12345 \ue12345"}`:          true,
		`{"text":"a","amount":"1e-9999"}`:         true,
		`{"text":"a","amount":"1e-999999999"}`:    false,
		`{"text":"a","amount":" -.5E+999999999"}`: false,
		`{"text":"a","amount":"e999999999"}`:      false,
		`{"text":"a","amount":1e-999999999}`:      false,
		`{"text":1,"AMOUNT" : "1e-999999999"}`:    false,
	} {
		var got document
		if err := Unmarshal([]byte(data), &got); (err == nil) != passes || passes && got.Text == "" {
			t.Errorf("%s: got %q, %v", data, got.Text, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, seed := range []string{"500m", "1e23456", "1e-999999999", "\x1e12345", "2Ei"} {
		f.Add(seed, seed)
		f.Add(seed, "1")
	}
	longExponent := regexp.MustCompile(`[eE][-+]?\d{5}`)
	f.Fuzz(func(t *testing.T, text, amount string) {
		text = strings.ToValidUTF8(text, "")
		data, err := json.Marshal(map[string]string{"text": text, "amount": amount})
		if err != nil {
			t.Fatal(err)
		}
		passes := !longExponent.MatchString(amount) && json.Unmarshal(data, &document{}) == nil
		var got document
		if err := Unmarshal(data, &got); (err == nil) != passes || passes && got.Text != text {
			t.Errorf("%s: got %q, %v", data, got.Text, err)
		}
	})
}
