from berth.component.flags import run_alone
from berth_apiserver.flags import apiserver

if __name__ == "__main__":
    run_alone(apiserver)
