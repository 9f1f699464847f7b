package render

import "headroom.internal/headroom/internal/cli/answer"

func (p *Page) fitPinning(*answer.Pinning) {}

func (p *Page) whyPinning([]answer.Pinning) {}
