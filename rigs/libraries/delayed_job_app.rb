# ruby delayed_job_app.rb URL sample
require "active_record"
require "erb"
require "delayed_job_active_record"

ActiveRecord::Base.establish_connection(ARGV[0])
template = Gem.find_files("generators/delayed_job/templates/migration.rb").first
eval(ERB.new(File.read(template)).result_with_hash(migration_version: "[6.1]"))
CreateDelayedJobs.up

Task = Struct.new(:task, :max_attempts) do
  def perform
    raise TypeError, "card 4242 was declined" if task == "fail"
    sleep if task == "hang"
  end

  def reschedule_at(now, _attempts) = now + 3600
end

Delayed::Job.enqueue(Task.new("pass"), queue: "mail")
Delayed::Job.enqueue(Task.new("fail", 1), queue: "mail")
Delayed::Job.enqueue(Task.new("fail", 25), queue: "mail")
Delayed::Job.enqueue(Task.new("hang"), queue: "mail")
Delayed::Job.enqueue(Task.new("pass"), queue: "mail", run_at: Time.now + 3600)
Delayed::Job.enqueue(Task.new("pass"), queue: "invoices")
Delayed::Worker.destroy_failed_jobs = false
$stdout.puts "ready"
$stdout.flush
Delayed::Worker.new(queues: ["mail"]).start
