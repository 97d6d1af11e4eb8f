from berth.component.flags import run_alone
from berth_agent.flags import agent

if __name__ == "__main__":
    run_alone(agent)
