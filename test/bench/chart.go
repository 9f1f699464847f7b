package main

import "headroom.internal/headroom/test/chart"

// draw has a panel for each figure, with a pair of bars for each scenario.
func draw(results []result) []byte {
	schedulers := []scheduler{stock, headroom}
	c := chart.Chart{
		Title:  "Headroom's scheduler and the stock scheduler at the same work",
		Series: []chart.Series{{Name: string(stock), Colour: chart.Grey}, {Name: string(headroom), Colour: chart.Blue}},
		Bar: func(panel, row, series int) (float64, string) {
			return figures[panel].of(results[row].samples[schedulers[series]]), results[row].text(schedulers[series], figures[panel])
		},
	}
	for _, f := range figures {
		c.Panels = append(c.Panels, f.title)
	}
	for _, r := range results {
		c.Rows = append(c.Rows, r.String())
	}
	return c.SVG()
}
