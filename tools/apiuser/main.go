//go:build generated

// Apiuser uses Trainyard through a client that oapi-codegen has made from the
// OpenAPI file. An end-to-end test generates that client beside a copy of this
// file, and runs it as: apiuser URL PASSWORD CODE.tar
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	_ "github.com/oapi-codegen/runtime" // keeps what the generated client needs in go.mod
)

const workspace = "default"

func main() {
	ctx, token := context.Background(), ""
	api, err := NewClientWithResponses(os.Args[1], WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
		request.Header.Set("Authorization", "Bearer "+token)
		return nil
	}))
	if err != nil {
		panic(err)
	}
	code, err := os.Open(os.Args[3])
	if err != nil {
		panic(err)
	}

	token = must(api.LoginWithResponse(ctx, Credentials{Username: "admin", Password: os.Args[2]})).JSON200.Token
	upload := must(api.UploadArchiveWithBodyWithResponse(ctx, workspace, "application/octet-stream", code)).JSON201
	spec := Spec{Name: "generated", Command: new("sh train.sh"), Code: &upload.Id, Roles: &[]Role{{Replicas: new(int64(2))}}}
	job := must(api.SubmitJobWithResponse(ctx, workspace, &SubmitJobParams{IdempotencyKey: new("once")}, spec)).JSON201
	for job.FinishedAt == nil {
		job = must(api.GetJobWithResponse(ctx, workspace, job.Id, &GetJobParams{Wait: new("30s")})).JSON200
	}
	fmt.Println(job.State)
	search := &ListLogLinesParams{Q: new("loss"), Instance: &[]string{"worker-1"}}
	for _, line := range must(api.ListLogLinesWithResponse(ctx, workspace, job.Id, search)).JSON200.Lines {
		fmt.Println(line.Instance, line.Text)
	}
	fmt.Printf("%s", must(api.DownloadOutputWithResponse(ctx, workspace, job.Id, &DownloadOutputParams{Path: "model-0.txt"})).Body)
}

func must[Reply interface{ StatusCode() int }](reply Reply, err error) Reply {
	if err != nil {
		panic(err)
	}
	if reply.StatusCode() >= http.StatusMultipleChoices {
		panic(fmt.Sprintf("%s", any(reply)))
	}
	return reply
}
