package client

import "github.com/trainyard/trainyard/jobspec"

// Problem is an error as the API sends it, an RFC 9457 document.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Code is stable, unlike the words of Detail.
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Right is the right that the caller lacks, on a 403 for want of one.
	Right string `json:"right,omitempty"`
	// Ask names members who can grant Right.
	Ask []string `json:"ask,omitempty"`
	// Missing is the sort of thing that was not found, such as "job" or "pool", on a 404.
	Missing string `json:"missing,omitempty"`
	// RetryAfter is how many seconds to wait, on a 429.
	RetryAfter int `json:"retry_after,omitempty"`
	// Errors has an entry for each field that is wrong.
	Errors []jobspec.Problem `json:"errors,omitempty"`
	// Corrected is a job file without the mistake for which it was refused.
	Corrected string `json:"corrected,omitempty"`
}

func (p *Problem) Error() string {
	if len(p.Errors) == 0 {
		return p.Detail
	}
	return p.Detail + ": " + jobspec.Problems(p.Errors).Error()
}
