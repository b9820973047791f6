import pytest

TEST = {"test/shop_test.rb": ""}


def test_a_gem_with_rspec_and_rubocop_is_described(inspect):
    context = inspect(
        {
            "Gemfile": "gemspec\ngem 'rubocop'\n# gem 'rails'\n",
            "shop.gemspec": 's.add_development_dependency("rspec")\ns.add_dependency "sinatra"',
            "spec/shop_spec.rb": "",
            "lib/shop.rb": "",
            ".rubocop.yml": "Layout/LineLength:\n  Enabled: true\n  Max: 110\n",
        }
    )
    assert (context.frameworks, context.entry_points) == (["sinatra"], ["lib/shop.rb"])
    assert (context.setup_command, context.test_command) == ("bundle install", "bundle exec rspec")
    assert (context.lint_command, context.line_length) == ("bundle exec rubocop", 110)


@pytest.mark.parametrize(
    ("files", "start"),
    [
        ({"Gemfile": "gem 'rake'", "Rakefile": "Rake::TestTask.new do"}, "bundle exec rake test"),
        ({"Gemfile": "", "Rakefile": "Rake::TestTask.new do"}, "bundle exec ruby -Ilib"),
        ({"Gemfile": "gem 'rake'", "Rakefile": "Rake::TestTask.new(:x)"}, "bundle exec ruby -Ilib"),
        ({"Gemfile": "", "bin/rails": "", "config/application.rb": ""}, "bundle exec rails test"),
        ({}, "ruby -Ilib"),
    ],
    ids=["task", "no rake in the bundle", "another task", "rails", "no Gemfile"],
)
def test_minitest_is_started_in_a_way_that_the_project_provides(inspect, files, start):
    context = inspect(files | TEST)
    assert context.test_frameworks == ["minitest"]
    assert context.test_command.startswith(start)


def test_rubocop_is_not_run_unless_the_bundle_has_it(inspect):
    context = inspect({"Gemfile": "", ".rubocop.yml": "", **TEST})
    assert (context.linters, context.lint_command) == (["rubocop"], None)


def test_a_gem_with_a_bundle_of_its_own_is_tested_too(inspect):
    extra = {"extra/Gemfile": "gem 'rspec'", "extra/spec/a_spec.rb": ""}
    assert (
        "(cd extra && bundle exec rspec)" in inspect({"Gemfile": "", **TEST, **extra}).test_command
    )
