// river URL sample
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type Send struct{ Task string }

func (Send) Kind() string { return "send" }

type Sender struct{ river.WorkerDefaults[Send] }

func (Sender) NextRetry(*river.Job[Send]) time.Time { return time.Now().Add(time.Hour) }

func (Sender) Work(_ context.Context, job *river.Job[Send]) error {
	switch job.Args.Task {
	case "fail":
		return errors.New("card 4242 was declined")
	case "hang":
		time.Sleep(time.Hour)
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Args[1])))
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	workers := river.NewWorkers()
	river.AddWorker(workers, &Sender{})
	queues := map[string]river.QueueConfig{"mail": {MaxWorkers: 4}}
	client := must(river.NewClient(driver, &river.Config{Queues: queues, Workers: workers}))
	add := func(task string, options river.InsertOpts) { must(client.Insert(ctx, Send{task}, &options)) }
	add("pass", river.InsertOpts{Queue: "mail"})
	add("fail", river.InsertOpts{Queue: "mail", MaxAttempts: 1})
	add("fail", river.InsertOpts{Queue: "mail"})
	add("hang", river.InsertOpts{Queue: "mail"})
	add("pass", river.InsertOpts{Queue: "mail", ScheduledAt: time.Now().Add(time.Hour)})
	add("pass", river.InsertOpts{Queue: "mail", Pending: true})
	add("pass", river.InsertOpts{Queue: "invoices"})
	must(0, client.Start(ctx))
	fmt.Println("ready")
	<-client.Stopped()
}
